#include "common/config/cron.h"

#include <time.h>

enum {
    MAX_EXPRESSION_BYTES = 1000,
    MINUTE_S = 60,
    HOUR_MINUTES = 60,
    DAY_HOURS = 24,
    DAY_MINUTES = DAY_HOURS * HOUR_MINUTES,
    DAY_S = DAY_MINUTES * MINUTE_S,
    /* The rarest day is 29 February on a given weekday, and that comes at least every 40 years. */
    SEARCHED_DAYS = 41 * 366,
    /* Sunday may be written as either end of the week. */
    FIRST_SUNDAY = 0,
    LAST_SUNDAY = 7,
};

static const char *const MONTH_NAMES[] = {"jan", "feb", "mar", "apr", "may", "jun", "jul",
                                          "aug", "sep", "oct", "nov", "dec", NULL};
static const char *const WEEKDAY_NAMES[] = {"sun", "mon", "tue", "wed", "thu", "fri", "sat", NULL};

typedef struct {
    const char *name;
    int min;
    int max;
    const char *const *value_names; /* for each value from `min` on, ending with NULL; or NULL if values have none */
} FieldSpec;

static const FieldSpec FIELDS[CRON_FIELD_COUNT] = {
    [CRON_MINUTE] = {.name = "minute", .min = 0, .max = 59},
    [CRON_HOUR] = {.name = "hour", .min = 0, .max = 23},
    [CRON_DAY] = {.name = "day", .min = 1, .max = 31},
    [CRON_MONTH] = {.name = "month", .min = 1, .max = 12, .value_names = MONTH_NAMES},
    [CRON_WEEKDAY] = {.name = "weekday", .min = FIRST_SUNDAY, .max = LAST_SUNDAY, .value_names = WEEKDAY_NAMES},
};

static const struct {
    const char *name;
    const char *expression;
} NICKNAMES[] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"},
};

/* The values from `first` to `last`, both included. */
typedef struct {
    int first;
    int last;
} ValueRange;

/* Reads `text` as a whole number from `min` to `max`. */
static bool parse_number(const char *text, int min, int max, int *number)
{
    guint64 parsed;
    if (!g_ascii_string_to_unsigned(text, 10, min, max, &parsed, NULL))
        return false;
    *number = (int)parsed;
    return true;
}

/* Reads one value of `field`, given as a number or by a name such as "jan" or "Mon". */
static bool parse_value(CronField field, const char *text, int *value)
{
    const FieldSpec *spec = &FIELDS[field];
    if (spec->value_names) {
        for (int i = 0; spec->value_names[i]; i++) {
            if (g_ascii_strcasecmp(text, spec->value_names[i]) == 0) {
                *value = spec->min + i;
                return true;
            }
        }
    }
    return parse_number(text, spec->min, spec->max, value);
}

/* Reads the part of an item before its step: a star, a value, or two values with a dash between. Fails for a range that
 * falls. */
static bool parse_range(CronField field, const char *text, bool has_step, ValueRange *range)
{
    *range = (ValueRange){.first = FIELDS[field].min, .last = FIELDS[field].max};
    if (strcmp(text, "*") == 0)
        return true;

    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    const char *first_text = ends[0];
    if (!first_text || !parse_value(field, first_text, &range->first))
        return false;

    /* A lone value stands for itself. With a step, as in 5/25, it is where a range begins that runs to the maximum. */
    const char *last_text = ends[1];
    if (!last_text) {
        if (!has_step)
            range->last = range->first;
        return true;
    }

    if (!parse_value(field, last_text, &range->last))
        return false;

    /* In a range such as sat-sun, the Sunday is the one that ends the week. */
    if (field == CRON_WEEKDAY && range->last == FIRST_SUNDAY && range->first != FIRST_SUNDAY)
        range->last = LAST_SUNDAY;
    return range->first <= range->last;
}

/* Reads one item of a field's list, such as 5, 9-17 or 0-30/10, and sets the bit in `*values` for each value that it
 * matches. */
static bool parse_item(CronField field, const char *item, uint64_t *values)
{
    g_auto(GStrv) halves = g_strsplit(item, "/", 2);
    const char *range_text = halves[0];
    if (!range_text)
        return false;

    const char *step_text = halves[1];
    int step = 1;
    if (step_text && !parse_number(step_text, 1, FIELDS[field].max, &step))
        return false;

    ValueRange range;
    if (!parse_range(field, range_text, step_text != NULL, &range))
        return false;

    for (int value = range.first; value <= range.last; value += step) {
        int bit = value;
        if (field == CRON_WEEKDAY && value == LAST_SUNDAY)
            bit = FIRST_SUNDAY;
        *values |= UINT64_C(1) << bit;
    }
    return true;
}

/* Reads the `text` of one field, a list of items, into `cron`. */
static bool parse_field(CronField field, const char *text, Cron *cron, GError **error)
{
    const FieldSpec *spec = &FIELDS[field];
    cron->begins_with_star[field] = text[0] == '*';

    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++) {
        if (!parse_item(field, *item, &cron->values[field]))
            return fail_setting(error, "",
                                "has \"%s\" as its %s. Give *, a value from %d to %d, a rising range, or a list of "
                                "those; a step, as in */5, is %d at most",
                                text, spec->name, spec->min, spec->max, spec->max);
    }
    return true;
}

/* Returns `text` newly allocated in its plain form: with no space around it, a star for each ?, and a nickname replaced
 * by its five fields. */
static char *normalize_expression(const char *text)
{
    g_autofree char *plain = g_strdup(text);
    g_strdelimit(plain, "?", '*');
    g_strstrip(plain);

    for (size_t i = 0; i < G_N_ELEMENTS(NICKNAMES); i++)
        if (g_ascii_strcasecmp(plain, NICKNAMES[i].name) == 0)
            return g_strdup(NICKNAMES[i].expression);
    return g_steal_pointer(&plain);
}

bool cron_parse(const char *text, Cron *cron, GError **error)
{
    if (strlen(text) > MAX_EXPRESSION_BYTES)
        return fail_setting(error, "", "is longer than %d bytes", MAX_EXPRESSION_BYTES);

    /* The message mentions intervals because a schedule is read as cron only once it has failed to be an interval. */
    g_autofree char *expression = normalize_expression(text);
    g_auto(GStrv) field_texts = g_regex_split_simple("\\s+", expression, 0, 0);
    if (g_strv_length(field_texts) != CRON_FIELD_COUNT)
        return fail_setting(error, "",
                            "must be an interval such as 30s, or five fields such as \"*/5 * * * *\": "
                            "minute, hour, day, month and weekday");

    *cron = (Cron){0};
    for (CronField field = CRON_MINUTE; field <= CRON_WEEKDAY; field++)
        if (!parse_field(field, field_texts[field], cron, error))
            return false;

    /* Each field is valid by itself, but together they may name a day such as 30 February. */
    if (cron_next(cron, 0) < 0)
        return fail_setting(error, "", "names a day that none of its months has");
    return true;
}

static bool field_matches(const Cron *cron, CronField field, int value)
{
    uint64_t bit = UINT64_C(1) << value;
    return (cron->values[field] & bit) != 0;
}

/* Whether the day, month and weekday of `cron` match the date that begins at the wall time `midnight_s`. */
static bool matches_date(const Cron *cron, time_t midnight_s)
{
    struct tm date;
    gmtime_r(&midnight_s, &date);
    if (!field_matches(cron, CRON_MONTH, date.tm_mon + 1))
        return false;

    /* As in crontab(5), if neither the day nor the weekday begins with a star, then either will do. So "0 0 5 * sun" is
     * the 5th of each month, and every Sunday too. */
    bool day_matches = field_matches(cron, CRON_DAY, date.tm_mday);
    bool weekday_matches = field_matches(cron, CRON_WEEKDAY, date.tm_wday);
    if (!cron->begins_with_star[CRON_DAY] && !cron->begins_with_star[CRON_WEEKDAY])
        return day_matches || weekday_matches;
    return day_matches && weekday_matches;
}

/* The first minute of a day, counted from midnight and no earlier than `from_minute`, that the hour and the minute of
 * `cron` match; or -1 if there is none. */
static int find_minute_of_day(const Cron *cron, int from_minute)
{
    for (int minute = from_minute; minute < DAY_MINUTES; minute++) {
        bool hour_matches = field_matches(cron, CRON_HOUR, minute / HOUR_MINUTES);
        if (hour_matches && field_matches(cron, CRON_MINUTE, minute % HOUR_MINUTES))
            return minute;
    }
    return -1;
}

int64_t cron_next(const Cron *cron, int64_t wall_s)
{
    /* On the first day, the search begins at `wall_s`, rounded up to a whole minute. On later days, at midnight. */
    int second_of_day = (int)(wall_s % DAY_S);
    int64_t midnight_s = wall_s - second_of_day;
    int from_minute = (second_of_day + MINUTE_S - 1) / MINUTE_S;

    for (int day = 0; day < SEARCHED_DAYS; day++) {
        if (matches_date(cron, midnight_s)) {
            int minute = find_minute_of_day(cron, from_minute);
            if (minute >= 0)
                return midnight_s + (int64_t)minute * MINUTE_S;
        }

        midnight_s += DAY_S;
        from_minute = 0;
    }
    return -1;
}

bool cron_names_times(const Cron *cron)
{
    if (cron->begins_with_star[CRON_MINUTE] || cron->begins_with_star[CRON_HOUR])
        return false;

    /* "30 0-23 * * *" has no star in its hour, but is an hourly rhythm all the same. */
    uint64_t every_hour = (UINT64_C(1) << DAY_HOURS) - 1;
    return cron->values[CRON_HOUR] != every_hour;
}

#include "common/config/cron.h"

#include <time.h>

enum {
    MAX_BYTES = 1000,
    DAY_MINUTES = 24 * 60,
    DAY_S = DAY_MINUTES * 60,
    SEARCHED_DAYS = 41 * 366, /* 29 February falls on a given weekday at least every 40 years */
    LAST_SUNDAY = 7,
};

static const struct {
    const char *name;
    int min, max;
    const char *words; /* three letters for each value, from `min` on */
} FIELDS[CRON_FIELDS] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"weekday", 0, LAST_SUNDAY, "sunmontuewedthufrisat"},
};

static const char *const NICKNAMES[][2] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"},
};

static bool parse_value(int field, const char *text, uint64_t *value)
{
    const char *words = FIELDS[field].words;
    for (*value = FIELDS[field].min; g_ascii_isalpha(*text) && *words; words += 3, ++*value)
        if (strlen(text) == 3 && g_ascii_strncasecmp(text, words, 3) == 0)
            return true;
    return g_ascii_string_to_unsigned(text, 10, FIELDS[field].min, FIELDS[field].max, value, NULL);
}

/* One item of a list: a star, a value or a range, and then perhaps a step. */
static bool parse_item(int field, const char *item, uint64_t *values)
{
    g_auto(GStrv) stepped = g_strsplit(item, "/", 2);
    if (!stepped[0])
        return false;
    g_auto(GStrv) range = g_strsplit(stepped[0], "-", 2);
    uint64_t first = FIELDS[field].min, last = FIELDS[field].max, step = 1;
    if (!range[0] || (stepped[1] && !g_ascii_string_to_unsigned(stepped[1], 10, 1, last, &step, NULL)))
        return false;
    if (strcmp(stepped[0], "*") != 0) {
        if (!parse_value(field, range[0], &first) || (range[1] && !parse_value(field, range[1], &last)))
            return false;
        if (!range[1] && !stepped[1])
            last = first;
        if (field == CRON_WEEKDAY && last == 0 && first > 0)
            last = LAST_SUNDAY;
    }
    for (uint64_t value = first; value <= last; value += step)
        *values |= UINT64_C(1) << (field == CRON_WEEKDAY ? value % LAST_SUNDAY : value);
    return first <= last;
}

static bool parse_field(int field, const char *text, Cron *cron, GError **error)
{
    cron->starred[field] = *text == '*';
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++)
        if (!parse_item(field, *item, &cron->values[field]))
            return fail_setting(error, "",
                                "has \"%s\" as its %s. Give *, a value from %d to %d, a rising range, or a list of "
                                "those; a step, as in */5, is %d at most",
                                text, FIELDS[field].name, FIELDS[field].min, FIELDS[field].max, FIELDS[field].max);
    return true;
}

bool cron_parse(const char *text, Cron *cron, GError **error)
{
    if (strlen(text) > MAX_BYTES)
        return fail_setting(error, "", "is longer than %d bytes", MAX_BYTES);
    g_autofree char *trimmed = g_strstrip(g_strdelimit(g_strdup(text), "?", '*'));
    text = trimmed;
    for (size_t i = 0; i < G_N_ELEMENTS(NICKNAMES); i++)
        if (g_ascii_strcasecmp(trimmed, NICKNAMES[i][0]) == 0)
            text = NICKNAMES[i][1];
    g_auto(GStrv) fields = g_regex_split_simple("\\s+", text, 0, 0);
    if (g_strv_length(fields) != CRON_FIELDS)
        return fail_setting(error, "",
                            "must be an interval such as 30s, or five fields such as \"*/5 * * * *\": "
                            "minute, hour, day, month and weekday");
    *cron = (Cron){0};
    for (int field = 0; field < CRON_FIELDS; field++)
        if (!parse_field(field, fields[field], cron, error))
            return false;
    return cron_next(cron, 0) >= 0 || fail_setting(error, "", "names a day that none of its months has");
}

static bool has(const Cron *cron, int field, int value)
{
    return cron->values[field] >> value & 1;
}

/* As in crontab(5): where both the day and the weekday are restricted, either will do. */
static bool matches_day(const Cron *cron, time_t midnight)
{
    struct tm date;
    gmtime_r(&midnight, &date);
    bool day = has(cron, CRON_DAY, date.tm_mday), weekday = has(cron, CRON_WEEKDAY, date.tm_wday);
    return has(cron, CRON_MONTH, date.tm_mon + 1) &&
           (cron->starred[CRON_DAY] || cron->starred[CRON_WEEKDAY] ? day && weekday : day || weekday);
}

int64_t cron_next(const Cron *cron, int64_t wall_s)
{
    int64_t midnight = wall_s - wall_s % DAY_S;
    int minute = (int)(wall_s % DAY_S + 59) / 60;
    for (int days = 0; days < SEARCHED_DAYS; days++, midnight += DAY_S, minute = 0) {
        if (!matches_day(cron, midnight))
            continue;
        for (; minute < DAY_MINUTES; minute++)
            if (has(cron, CRON_HOUR, minute / 60) && has(cron, CRON_MINUTE, minute % 60))
                return midnight + (int64_t)minute * 60;
    }
    return -1;
}

bool cron_names_times(const Cron *cron)
{
    bool every_hour = cron->values[CRON_HOUR] == (1U << 24) - 1;
    return !every_hour && !cron->starred[CRON_HOUR] && !cron->starred[CRON_MINUTE];
}

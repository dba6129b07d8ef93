#include "worker/format/text_date.h"

#include <string.h>
#include <time.h>

enum {
    TM_BASE_YEAR = 1900, /* struct tm counts years from this one */
    MIN_YEAR = 1000,     /* strptime() takes fewer than four digits for %Y, which are no year here */
    YEAR_S = 366 * 24 * 3600,
    ZONE_OFFSET_LIMIT_S = 16 * 3600, /* PostgreSQL refuses an offset of this size or more */
};

typedef struct {
    const char *pattern; /* for strptime() */
    DateOrder order;
    bool has_short_year;
} DatePattern;

/* The first pattern that fits is used. */
static const DatePattern DATE_PATTERNS[] = {
    {.pattern = "%Y-%m-%d", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%Y/%m/%d", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%Y.%m.%d", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%d %b %Y", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%d-%b-%Y", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%b %d, %Y", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%b %d %Y", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%d-%b-%y", .order = DATE_ORDER_EVIDENT, .has_short_year = true},
    {.pattern = "%a, %d %b %Y", .order = DATE_ORDER_EVIDENT},
    {.pattern = "%d/%m/%Y", .order = DATE_ORDER_DAY_FIRST},
    {.pattern = "%d-%m-%Y", .order = DATE_ORDER_DAY_FIRST},
    {.pattern = "%d.%m.%Y", .order = DATE_ORDER_DAY_FIRST},
    {.pattern = "%d/%m/%y", .order = DATE_ORDER_DAY_FIRST, .has_short_year = true},
    {.pattern = "%m/%d/%Y", .order = DATE_ORDER_MONTH_FIRST},
    {.pattern = "%m-%d-%Y", .order = DATE_ORDER_MONTH_FIRST},
    {.pattern = "%m/%d/%y", .order = DATE_ORDER_MONTH_FIRST, .has_short_year = true},
};

/* A pattern stands before any that matches only its beginning. */
static const char *const TIME_PATTERNS[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};

static bool is_over_a_year_ahead(struct tm date)
{
    return timegm(&date) >= time(NULL) + YEAR_S;
}

/* Reads the date that `text` begins with into `parts`. Returns what follows it, or NULL if it does not
 * fit `pattern`. */
static const char *match_date(const char *text, const DatePattern *pattern, struct tm *parts)
{
    *parts = (struct tm){0};
    const char *rest = strptime(text, pattern->pattern, parts);
    if (!rest)
        return NULL;
    if (*rest != '\0' && *rest != ' ' && *rest != 'T')
        return NULL;

    /* strptime() takes 1/31/65 for 2065. A short year that is well in the future may as well mean the past. */
    if (pattern->has_short_year && is_over_a_year_ahead(*parts))
        return NULL;

    int year = parts->tm_year + TM_BASE_YEAR;
    if (year < MIN_YEAR || !g_date_valid_dmy((GDateDay)parts->tm_mday, parts->tm_mon + 1, (GDateYear)year))
        return NULL;
    return rest;
}

/* Reads the date that `text` begins with into `parts`. Returns what follows it, or NULL if there is no date. */
static const char *read_date(const char *text, DateOrder order, struct tm *parts)
{
    for (size_t i = 0; i < G_N_ELEMENTS(DATE_PATTERNS); i++) {
        const DatePattern *pattern = &DATE_PATTERNS[i];
        if (pattern->order != DATE_ORDER_EVIDENT && pattern->order != order)
            continue;

        const char *rest = match_date(text, pattern, parts);
        if (rest)
            return rest;
    }
    return NULL;
}

/* Reads the time of day that `text` begins with into `parts`. Returns what follows it, or NULL if there is no time. */
static const char *read_time_of_day(const char *text, struct tm *parts)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TIME_PATTERNS); i++) {
        /* A pattern that failed may have left its seconds behind. */
        parts->tm_sec = 0;
        const char *rest = strptime(text, TIME_PATTERNS[i], parts);
        if (rest)
            return rest;
    }
    return NULL;
}

/* Returns what follows a fraction of a second at `text`, or `text` itself if there is none. Returns NULL if the
 * fraction has no digits, or more than PostgreSQL keeps. */
static const char *skip_fraction(const char *text)
{
    if (*text != '.')
        return text;

    size_t digit_count = strspn(text + 1, "0123456789");
    if (digit_count == 0 || digit_count > TEXT_DATE_MAX_FRACTION_DIGITS)
        return NULL;
    return text + 1 + digit_count;
}

/* Whether all of `text` is a zone that PostgreSQL accepts, such as UTC, Z or +02:00. */
static bool is_zone(const char *text)
{
    if (strcmp(text, "UTC") == 0 || strcmp(text, "GMT") == 0)
        return true;

    struct tm parts = {0};
    const char *rest = strptime(text, "%z", &parts);
    return rest && *rest == '\0' && ABS(parts.tm_gmtoff) < ZONE_OFFSET_LIMIT_S;
}

JsonKind text_date_convert(const char *text, DateOrder order, GString *plain)
{
    struct tm parts;
    const char *after_date = read_date(text, order, &parts);
    if (!after_date)
        return KIND_STRING;

    g_string_printf(plain, "%04d-%02d-%02d", parts.tm_year + TM_BASE_YEAR, parts.tm_mon + 1, parts.tm_mday);
    if (*after_date == '\0')
        return KIND_DATE;

    /* A space or a T stands before the time. PostgreSQL would move a leap second into the next minute. */
    const char *fraction = read_time_of_day(after_date + 1, &parts);
    if (!fraction || parts.tm_sec > 59)
        return KIND_STRING;
    const char *zone = skip_fraction(fraction);
    if (!zone)
        return KIND_STRING;

    g_string_append_printf(plain, " %02d:%02d:%02d", parts.tm_hour, parts.tm_min, parts.tm_sec);
    g_string_append_len(plain, fraction, zone - fraction);
    if (*zone == '\0')
        return KIND_TIME;

    if (*zone == ' ')
        zone++;
    if (!is_zone(zone))
        return KIND_STRING;

    g_string_append(plain, zone);
    return KIND_INSTANT;
}

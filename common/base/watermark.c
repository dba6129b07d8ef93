#include "common/base/watermark.h"

#include "common/base/clock.h"
#include "common/base/error.h"

#define DIGITS "0123456789"

enum {
    DATE_LENGTH = sizeof "2000-01-01" - 1,
    SECONDS_LENGTH = sizeof "2000-01-01T00:00:00" - 1,
    DEFAULT_LOOKBACK_MS = 10 * 60 * 1000,
    DEFAULT_LOOKBACK_COUNT = 1000,
};

WatermarkKind watermark_kind(const char *value)
{
    if (text_has_shape(value, "9999-99-99"))
        return WATERMARK_TIME;
    const char *digits = value + (*value == '-');
    const char *rest = digits + strspn(digits, DIGITS);
    if (rest > digits && *rest == '.')
        rest += 1 + strspn(rest + 1, DIGITS);
    return rest > digits && !*rest ? WATERMARK_NUMBER : WATERMARK_TEXT;
}

/* Compares what follows two whole parts: ".5", or anything else for no fraction. */
static int compare_fractions(const char *a, const char *b)
{
    size_t a_length = *a == '.' ? strspn(++a, DIGITS) : 0;
    size_t b_length = *b == '.' ? strspn(++b, DIGITS) : 0;
    for (size_t i = 0; i < MAX(a_length, b_length); i++) {
        int order = (i < a_length ? a[i] : '0') - (i < b_length ? b[i] : '0');
        if (order)
            return order;
    }
    return 0;
}

static const char *without_minus_zero(const char *number)
{
    return number + (*number == '-' && !number[strspn(number, "-0.")]);
}

static int compare_numbers(const char *a, const char *b)
{
    a = without_minus_zero(a);
    b = without_minus_zero(b);
    if (*a == '-' && *b == '-')
        return compare_numbers(b + 1, a + 1);
    if (*a == '-' || *b == '-')
        return *a == '-' ? -1 : 1;
    a += strspn(a, "0");
    b += strspn(b, "0");
    size_t a_length = strspn(a, DIGITS), b_length = strspn(b, DIGITS);
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return memcmp(a, b, a_length) ?: compare_fractions(a + a_length, b + b_length);
}

/* What follows the seconds and their fraction, or NULL for a time that stops short of seconds. */
static const char *zone_of(const char *time)
{
    if (!time[DATE_LENGTH] || !text_has_shape(time + DATE_LENGTH + 1, "99:99:99"))
        return NULL;
    return time + SECONDS_LENGTH + strspn(time + SECONDS_LENGTH, "." DIGITS);
}

GDateTime *watermark_parse_time_in(const char *value, GTimeZone *zone)
{
    if (watermark_kind(value) != WATERMARK_TIME)
        return NULL;
    g_autoptr(GString) whole = g_string_new(value);
    if (whole->len == DATE_LENGTH)
        g_string_append(whole, "T00:00:00");
    else if (!zone_of(value) && text_has_shape(value + DATE_LENGTH + 1, "99:99"))
        g_string_insert(whole, SECONDS_LENGTH - 3, ":00");
    return g_date_time_new_from_iso8601(g_string_ascii_up(whole)->str, zone);
}

GDateTime *watermark_parse_time(const char *value)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    return watermark_parse_time_in(value, utc);
}

static int compare_times(const char *a, const char *b)
{
    const char *a_zone = zone_of(a), *b_zone = zone_of(b);
    const char *a_fraction = a_zone ? a + SECONDS_LENGTH : "", *b_fraction = b_zone ? b + SECONDS_LENGTH : "";
    /* One source spells all its times alike, and those need no parsing. */
    if (a_zone && b_zone && a[DATE_LENGTH] == b[DATE_LENGTH] && strcmp(a_zone, b_zone) == 0)
        return memcmp(a, b, SECONDS_LENGTH) ?: compare_fractions(a_fraction, b_fraction);

    g_autoptr(GDateTime) a_time = watermark_parse_time(a);
    g_autoptr(GDateTime) b_time = watermark_parse_time(b);
    if (!a_time || !b_time)
        return strcmp(a, b);
    int64_t seconds = g_date_time_to_unix(a_time) - g_date_time_to_unix(b_time);
    return seconds ? (seconds > 0) - (seconds < 0) : compare_fractions(a_fraction, b_fraction);
}

int watermark_compare(const char *a, const char *b)
{
    WatermarkKind a_kind = watermark_kind(a), b_kind = watermark_kind(b);
    if (a_kind != b_kind)
        return a_kind < b_kind ? -1 : 1;
    if (a_kind == WATERMARK_TEXT)
        return strcmp(a, b);
    return a_kind == WATERMARK_TIME ? compare_times(a, b) : compare_numbers(a, b);
}

int64_t watermark_guess_epoch_scale(const char *value)
{
    double ratio = g_ascii_strtod(value, NULL) / (double)time(NULL);
    for (int64_t scale = 1; scale <= 1000000000; scale *= 1000)
        if (ratio > 0.4 * (double)scale && ratio < 200 * (double)scale)
            return scale;
    return 0;
}

bool lookback_parse(const char *setting, Lookback *lookback, GError **error)
{
    *lookback = (Lookback){DEFAULT_LOOKBACK_MS, DEFAULT_LOOKBACK_COUNT};
    if (!setting)
        return true;
    int64_t duration_ms;
    bool is_duration = duration_parse(setting, &duration_ms);
    if (is_duration)
        lookback->duration_ms = duration_ms;
    if (g_ascii_string_to_signed(setting, 10, 0, INT64_MAX / 2, &lookback->count, NULL) || is_duration)
        return true;
    return fail_setting(error, "window.lookback", "must be a duration such as 10m, or for a plain number a count");
}

int64_t lookback_count(Lookback lookback, int64_t scale)
{
    return MAX(lookback.count, MIN(lookback.duration_ms / SECOND_MS, INT32_MAX) * scale);
}

char *lookback_apply(Lookback lookback, const char *position)
{
    int64_t number, span_s = MIN(lookback.duration_ms / SECOND_MS, INT32_MAX);
    if (g_ascii_string_to_signed(position, 10, INT64_MIN / 2, INT64_MAX, &number, NULL))
        return g_strdup_printf("%" G_GINT64_FORMAT,
                               number - (span_s * watermark_guess_epoch_scale(position) ?: lookback.count));
    g_autoptr(GDateTime) time = watermark_parse_time(position);
    g_autoptr(GDateTime) earlier = time ? g_date_time_add(time, -span_s * G_TIME_SPAN_SECOND) : NULL;
    if (!earlier)
        return g_strdup(position);
    g_autofree char *start = g_date_time_format(earlier, position[DATE_LENGTH] == ' ' ? "%F %T"
                                                         : position[DATE_LENGTH]      ? "%FT%T"
                                                                                      : "%F");
    return g_strconcat(start, zone_of(position), NULL);
}

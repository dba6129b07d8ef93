/* Values are compared for every row, and may have more digits than any C type holds. So they are compared as text
 * wherever that is possible. Each compare_ function returns a negative number, zero or a positive number. */
#include "common/base/watermark.h"

#include "common/base/clock.h"
#include "common/base/error.h"

#define DIGITS "0123456789"

/* Where the parts of an ISO 8601 time end. The character at DATE_LENGTH is the "T" or the space after the date. */
enum {
    DATE_LENGTH = sizeof "2000-01-01" - 1,
    MINUTES_LENGTH = sizeof "2000-01-01T00:00" - 1,
    SECONDS_LENGTH = sizeof "2000-01-01T00:00:00" - 1,
};

enum {
    DEFAULT_LOOKBACK_MS = 10 * 60 * 1000,
    DEFAULT_LOOKBACK_COUNT = 1000,
    NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000,
};

/* The range of plausible Unix times, as multiples of the present one: from the 1990s to beyond the year 9999. */
static const double EARLIEST_EPOCH_RATIO = 0.4;
static const double LATEST_EPOCH_RATIO = 200;

/* Whether all of `text` is an optional minus sign, digits, and an optional fraction. */
static bool is_decimal(const char *text)
{
    const char *rest = text;
    if (*rest == '-')
        rest++;

    size_t whole_digits = strspn(rest, DIGITS);
    if (whole_digits == 0)
        return false;
    rest += whole_digits;

    if (*rest == '.') {
        rest++;
        rest += strspn(rest, DIGITS);
    }
    return *rest == '\0';
}

WatermarkKind watermark_kind(const char *value)
{
    if (text_has_shape(value, "9999-99-99"))
        return WATERMARK_TIME;
    if (is_decimal(value))
        return WATERMARK_NUMBER;
    return WATERMARK_TEXT;
}

static int compare_integers(int64_t a, int64_t b)
{
    if (a < b)
        return -1;
    if (a > b)
        return 1;
    return 0;
}

/* Returns the digit at `*digits` and moves past it. After the last digit it stays put, and returns '0' for ever. */
static char take_digit_or_zero(const char **digits)
{
    char digit = **digits;
    if (!g_ascii_isdigit(digit))
        return '0';

    (*digits)++;
    return digit;
}

/* Returns where the digits of a fraction such as ".25" begin, or "" if `text` does not begin with a point. */
static const char *fraction_digits(const char *text)
{
    if (*text != '.')
        return "";
    return text + 1;
}

/* Compares the fractions at `a` and `b`. A fraction is a point and digits, and any other text counts as zero. The
 * shorter one is read as if zeros followed it, so ".5" equals ".500". */
static int compare_fractions(const char *a, const char *b)
{
    const char *a_digits = fraction_digits(a);
    const char *b_digits = fraction_digits(b);

    while (g_ascii_isdigit(*a_digits) || g_ascii_isdigit(*b_digits)) {
        char a_digit = take_digit_or_zero(&a_digits);
        char b_digit = take_digit_or_zero(&b_digits);
        if (a_digit != b_digit)
            return a_digit - b_digit;
    }
    return 0;
}

/* Compares two decimals by their size alone, whatever their signs. */
static int compare_magnitudes(const char *a, const char *b)
{
    /* Without its sign and its leading zeros, the whole part that has more digits is the greater. */
    const char *a_whole = a + strspn(a, "-0");
    const char *b_whole = b + strspn(b, "-0");
    size_t a_length = strspn(a_whole, DIGITS);
    size_t b_length = strspn(b_whole, DIGITS);
    if (a_length != b_length)
        return compare_integers((int64_t)a_length, (int64_t)b_length);

    int order = memcmp(a_whole, b_whole, a_length);
    if (order != 0)
        return order;

    return compare_fractions(a_whole + a_length, b_whole + b_length);
}

/* Whether a decimal is below zero, which "-0.0" is not. */
static bool is_negative(const char *number)
{
    if (*number != '-')
        return false;

    const char *first_nonzero = number + strspn(number, "-0.");
    return *first_nonzero != '\0';
}

static int compare_numbers(const char *a, const char *b)
{
    bool a_is_negative = is_negative(a);
    bool b_is_negative = is_negative(b);

    /* Of two negative numbers, the one of greater size is the smaller. */
    if (a_is_negative && b_is_negative)
        return compare_magnitudes(b, a);
    if (a_is_negative)
        return -1;
    if (b_is_negative)
        return 1;
    return compare_magnitudes(a, b);
}

/* Whether a value of the kind WATERMARK_TIME has a time of day that begins as `shape` does. */
static bool has_time_of_day(const char *time, const char *shape)
{
    return time[DATE_LENGTH] != '\0' && text_has_shape(time + DATE_LENGTH + 1, shape);
}

static bool has_seconds(const char *time)
{
    return has_time_of_day(time, "99:99:99");
}

/* Returns what follows the seconds and their fraction, such as "Z", "+02:00" or "". The time must have seconds. */
static const char *zone_suffix(const char *time)
{
    const char *after_seconds = time + SECONDS_LENGTH;
    return after_seconds + strspn(after_seconds, "." DIGITS);
}

/* Returns what follows a time's whole seconds, for compare_fractions(), or "" if the time has no seconds. */
static const char *fraction_of_second(const char *time)
{
    if (!has_seconds(time))
        return "";
    return time + SECONDS_LENGTH;
}

GDateTime *watermark_parse_time_in(const char *value, GTimeZone *zone)
{
    if (watermark_kind(value) != WATERMARK_TIME)
        return NULL;

    /* GLib parses only a time that has seconds, and whose "T" and "Z" are capitals. */
    g_autoptr(GString) complete = g_string_new(value);
    if (complete->len == DATE_LENGTH)
        g_string_append(complete, "T00:00:00");
    else if (!has_seconds(value) && has_time_of_day(value, "99:99"))
        g_string_insert(complete, MINUTES_LENGTH, ":00");
    g_string_ascii_up(complete);

    return g_date_time_new_from_iso8601(complete->str, zone);
}

GDateTime *watermark_parse_time(const char *value)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    return watermark_parse_time_in(value, utc);
}

/* Whether two times both have seconds, and have the same separator and the same zone. Their text up to the seconds then
 * sorts as their instants do. */
static bool have_same_layout(const char *a, const char *b)
{
    if (!has_seconds(a) || !has_seconds(b))
        return false;
    return a[DATE_LENGTH] == b[DATE_LENGTH] && strcmp(zone_suffix(a), zone_suffix(b)) == 0;
}

static int compare_times(const char *a, const char *b)
{
    /* One source writes all its times alike, so this is the usual case, and it needs no parsing. */
    if (have_same_layout(a, b)) {
        int order = memcmp(a, b, SECONDS_LENGTH);
        if (order != 0)
            return order;
        return compare_fractions(a + SECONDS_LENGTH, b + SECONDS_LENGTH);
    }

    /* A value may begin as a date does and still be no time. It is then compared as text. */
    g_autoptr(GDateTime) a_time = watermark_parse_time(a);
    g_autoptr(GDateTime) b_time = watermark_parse_time(b);
    if (!a_time || !b_time)
        return strcmp(a, b);

    int order = compare_integers(g_date_time_to_unix(a_time), g_date_time_to_unix(b_time));
    if (order != 0)
        return order;

    /* The fractions are taken from the text, because parsing has cut them to microseconds. */
    return compare_fractions(fraction_of_second(a), fraction_of_second(b));
}

int watermark_compare(const char *a, const char *b)
{
    WatermarkKind a_kind = watermark_kind(a);
    WatermarkKind b_kind = watermark_kind(b);
    if (a_kind != b_kind)
        return compare_integers(a_kind, b_kind);

    if (a_kind == WATERMARK_NUMBER)
        return compare_numbers(a, b);
    if (a_kind == WATERMARK_TIME)
        return compare_times(a, b);
    return strcmp(a, b);
}

int64_t watermark_guess_epoch_scale(const char *value)
{
    /* A recent time in milliseconds is about a thousand times the present time in seconds, and so on. The ranges of
     * the four scales do not overlap. */
    double ratio = g_ascii_strtod(value, NULL) / (double)time(NULL);
    for (int64_t scale = 1; scale <= NANOSECONDS_PER_SECOND; scale *= 1000) {
        if (ratio > EARLIEST_EPOCH_RATIO * (double)scale && ratio < LATEST_EPOCH_RATIO * (double)scale)
            return scale;
    }
    return 0;
}

bool lookback_parse(const char *setting, Lookback *lookback, GError **error)
{
    *lookback = (Lookback){.duration_ms = DEFAULT_LOOKBACK_MS, .count = DEFAULT_LOOKBACK_COUNT};
    if (!setting)
        return true;

    /* Both readings are tried, because "0" is a duration as well as a count. */
    int64_t duration_ms;
    bool is_duration = duration_parse(setting, &duration_ms);
    if (is_duration)
        lookback->duration_ms = duration_ms;

    /* The count is limited to half the range, so that subtracting it cannot overflow. */
    int64_t count;
    bool is_count = g_ascii_string_to_signed(setting, 10, 0, INT64_MAX / 2, &count, NULL);
    if (is_count)
        lookback->count = count;

    if (!is_duration && !is_count)
        return fail_setting(error, "window.lookback", "must be a duration such as 10m, or for a plain number a count");
    return true;
}

/* Returns a lookback's duration in whole seconds, limited so that it still fits in 64 bits as nanoseconds. */
static int64_t lookback_seconds(Lookback lookback)
{
    return MIN(lookback.duration_ms / SECOND_MS, INT32_MAX);
}

int64_t lookback_count(Lookback lookback, int64_t scale)
{
    int64_t duration_in_units = lookback_seconds(lookback) * scale;
    return MAX(lookback.count, duration_in_units);
}

/* Moves an integer back by the lookback's duration if it looks like a Unix time. Moves it back by the count if it does
 * not, or if the duration is under a second. `position` is the text of `number`. */
static char *move_integer_back(Lookback lookback, const char *position, int64_t number)
{
    int64_t distance = lookback_seconds(lookback) * watermark_guess_epoch_scale(position);
    if (distance == 0)
        distance = lookback.count;

    return g_strdup_printf("%" G_GINT64_FORMAT, number - distance);
}

/* Returns the format for g_date_time_format() that writes a date, or a time to the second, in the way of `model`. */
static const char *find_time_format(const char *model)
{
    char separator = model[DATE_LENGTH];
    if (separator == '\0')
        return "%F";
    if (separator == ' ')
        return "%F %T";
    return "%FT%T";
}

/* Moves a date or a time back by the lookback's duration, and drops any fraction of a second. Returns NULL if
 * `position` is no valid time, or if the result would be before the year 1. */
static char *move_time_back(Lookback lookback, const char *position)
{
    g_autoptr(GDateTime) time = watermark_parse_time(position);
    if (!time)
        return NULL;

    g_autoptr(GDateTime) earlier = g_date_time_add(time, -lookback_seconds(lookback) * G_TIME_SPAN_SECOND);
    if (!earlier)
        return NULL;

    /* `earlier` has the same offset as `position`, so the zone can be copied just as the source writes it. */
    const char *zone = "";
    if (has_seconds(position))
        zone = zone_suffix(position);

    g_autofree char *without_zone = g_date_time_format(earlier, find_time_format(position));
    return g_strconcat(without_zone, zone, NULL);
}

char *lookback_apply(Lookback lookback, const char *position)
{
    /* The lower limit leaves room to subtract from the number. */
    int64_t number;
    if (g_ascii_string_to_signed(position, 10, INT64_MIN / 2, INT64_MAX, &number, NULL))
        return move_integer_back(lookback, position, number);

    char *earlier = move_time_back(lookback, position);
    if (earlier)
        return earlier;

    return g_strdup(position);
}

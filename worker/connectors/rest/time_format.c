#include "worker/connectors/rest/time_format.h"

#include <curl/curl.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/watermark.h"
#include "common/base/zone.h"

/* The start of the year 1 and the end of the year 9999, which are all that GLib can spell. */
static const int64_t EARLIEST_MS = -62135596800000;
static const int64_t LATEST_MS = 253402300799000;

/* As a Unix time in seconds, this is in the year 2001. From here up, a counter cannot be told from a time. */
static const char SMALLEST_LIKELY_EPOCH[] = "1000000000";

/* The year that struct tm counts from. */
enum { TM_BASE_YEAR = 1900 };

/* GLib does not pad %Y to four digits, so the year is written as its century and the rest. */
#define DATE_PATTERN "%C%y-%m-%d"
#define RFC3339_PATTERN DATE_PATTERN "T%TZ"
#define RFC3339_MICROSECONDS_PATTERN DATE_PATTERN "T%T.%fZ"

static const struct {
    const char *name;
    TimeFormat format;
} NAMED_FORMATS[] = {
    {.name = "rfc3339", .format = {.kind = TIME_FORMAT_STANDARD, .pattern = RFC3339_PATTERN}},
    {.name = "date", .format = {.kind = TIME_FORMAT_STANDARD, .pattern = DATE_PATTERN}},
    {.name = "http", .format = {.kind = TIME_FORMAT_STANDARD, .pattern = "%a, %d %b %Y %T GMT"}},
    {.name = "epoch_seconds", .format = {.kind = TIME_FORMAT_EPOCH, .units_per_second = 1}},
    {.name = "epoch_millis", .format = {.kind = TIME_FORMAT_EPOCH, .units_per_second = 1000}},
    {.name = "epoch_micros", .format = {.kind = TIME_FORMAT_EPOCH, .units_per_second = 1000000}},
    {.name = "number", .format = {.kind = TIME_FORMAT_COUNTER}},
};

/* Returns the kind, the pattern and the units that a value of `window.format` stands for. `name` may be NULL. */
static TimeFormat look_up_format(const char *name)
{
    if (!name)
        return (TimeFormat){.kind = TIME_FORMAT_UNSPECIFIED, .pattern = RFC3339_PATTERN};

    for (size_t i = 0; i < G_N_ELEMENTS(NAMED_FORMATS); i++) {
        if (strcmp(NAMED_FORMATS[i].name, name) == 0)
            return NAMED_FORMATS[i].format;
    }
    return (TimeFormat){.kind = TIME_FORMAT_CUSTOM, .pattern = name};
}

/* Returns the length of the finest field in a pattern. Epochs, which have no pattern, are sent in whole seconds. */
static int64_t find_tick_ms(const char *pattern)
{
    if (!pattern || g_regex_match_simple("%[STs]", pattern, 0, 0))
        return SECOND_MS;
    if (g_regex_match_simple("%[MR]", pattern, 0, 0))
        return MINUTE_MS;
    if (g_regex_match_simple("%[HI]", pattern, 0, 0))
        return HOUR_MS;
    return DAY_MS;
}

/* Fills in `format`, which must be cleared even after a failure. Fails if `window.zone` names no time zone. */
static bool init_format(TimeFormat *format, const WindowSettings *window, GError **error)
{
    *format = look_up_format(window->format);

    format->has_zone = window->zone != NULL;
    if (format->has_zone)
        format->zone = zone_new(window->zone, "window.zone", error);
    else
        format->zone = g_time_zone_new_utc();
    if (!format->zone)
        return false;

    format->tick_ms = find_tick_ms(format->pattern);
    return true;
}

/* Whether GLib accepts a user's pattern, and the pattern shows the day. A misspelt name of a format has no day. */
static bool is_usable_pattern(const char *pattern)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *sample = g_date_time_format(now, pattern);
    return sample && g_regex_match_simple("%[-_0]?[deFs]", pattern, 0, 0);
}

bool time_format_check(const WindowSettings *window, GError **error)
{
    g_auto(TimeFormat) format = {0};
    if (!init_format(&format, window, error))
        return false;

    if (format.kind == TIME_FORMAT_CUSTOM && !is_usable_pattern(format.pattern))
        return fail_setting(error, "window.format",
                            "must be rfc3339, date, http, epoch_seconds, epoch_millis, epoch_micros, number, or a "
                            "pattern with a day in it, as \"%%Y-%%m-%%d %%H:%%M\"");
    return true;
}

TimeFormat time_format_of(const WindowSettings *window)
{
    TimeFormat format;
    init_format(&format, window, NULL);
    return format;
}

void time_format_clear(TimeFormat *format)
{
    g_clear_pointer(&format->zone, g_time_zone_unref);
}

bool time_format_is_counter(const TimeFormat *format, const char *text)
{
    if (watermark_kind(text) != WATERMARK_NUMBER)
        return false;
    if (format->kind == TIME_FORMAT_UNSPECIFIED)
        return watermark_compare(text, SMALLEST_LIKELY_EPOCH) < 0;
    return format->kind == TIME_FORMAT_COUNTER;
}

/* Converts a Unix time in the format's units to milliseconds. Digits after a decimal point are ignored. */
static int64_t read_epoch_ms(const TimeFormat *format, const char *text)
{
    int64_t units_per_second = format->units_per_second;
    int64_t latest_units = LATEST_MS / SECOND_MS * units_per_second;
    int64_t given_units = g_ascii_strtoll(text, NULL, 10);
    int64_t units = CLAMP(given_units, 0, latest_units);

    /* Whole seconds are converted apart from the rest, since microseconds times 1000 could overflow. */
    int64_t whole_seconds = units / units_per_second;
    int64_t fraction_ms = units % units_per_second * SECOND_MS / units_per_second;
    return whole_seconds * SECOND_MS + fraction_ms;
}

/* Returns the time in an HTTP date, such as "Sun, 10 Mar 2024 11:58:00 GMT", or NULL. */
static GDateTime *read_http_date(const char *text)
{
    /* HTTP dates begin with the day's name. libcurl would also guess at other dates, such as "3/10/24". */
    if (!g_ascii_isalpha(text[0]))
        return NULL;

    time_t time_s = curl_getdate(text, NULL);
    if (time_s <= 0)
        return NULL;
    return g_date_time_new_from_unix_utc(time_s);
}

/* Makes a time from the fields that strptime() has read by the format's pattern. They are in the format's zone, unless
 * the pattern has an offset of its own. Returns NULL if there is no such time. */
static GDateTime *time_from_fields(const TimeFormat *format, const struct tm *fields)
{
    g_autoptr(GTimeZone) zone = NULL;
    if (strstr(format->pattern, "%z"))
        zone = g_time_zone_new_offset((int)fields->tm_gmtoff);
    else
        zone = g_time_zone_ref(format->zone);

    return g_date_time_new(zone, fields->tm_year + TM_BASE_YEAR, fields->tm_mon + 1, fields->tm_mday, fields->tm_hour,
                           fields->tm_min, fields->tm_sec);
}

/* Reads `text` as ISO 8601, or else by the user's pattern, or else as an HTTP date. Returns NULL if it is none. */
static GDateTime *read_calendar_time(const TimeFormat *format, const char *text)
{
    GDateTime *iso_time = watermark_parse_time_in(text, format->zone);
    if (iso_time)
        return iso_time;

    if (format->kind == TIME_FORMAT_CUSTOM) {
        struct tm fields = {0};
        const char *unread = strptime(text, format->pattern, &fields);
        if (unread && *unread == '\0')
            return time_from_fields(format, &fields);
    }

    return read_http_date(text);
}

bool time_format_read(const TimeFormat *format, const char *text, int64_t *time_ms)
{
    if (format->kind == TIME_FORMAT_EPOCH && watermark_kind(text) == WATERMARK_NUMBER) {
        *time_ms = read_epoch_ms(format, text);
        return true;
    }

    g_autoptr(GDateTime) time = read_calendar_time(format, text);
    if (!time)
        return false;
    *time_ms = g_date_time_to_unix(time) * SECOND_MS + g_date_time_get_microsecond(time) / G_TIME_SPAN_MILLISECOND;
    return true;
}

bool time_format_check_value(const TimeFormat *format, const char *text, const char *origin, GError **error)
{
    if (time_format_is_counter(format, text))
        return true;
    if (format->kind == TIME_FORMAT_COUNTER)
        return fail_setting(error, origin, "has \"%.100s\", which is not a number", text);

    int64_t time_ms;
    if (time_format_read(format, text, &time_ms))
        return true;
    if (watermark_kind(text) == WATERMARK_NUMBER)
        return fail_setting(error, "window.format", "must say what %s %s is: epoch_seconds, epoch_millis or number",
                            origin, text);
    return fail_setting(error, origin, "has \"%.100s\", which is not a number or a time as 2024-01-31T09:00:00Z", text);
}

/* Spells a time by a pattern, in `zone` or, if that is NULL, in UTC. The result is newly allocated. */
static char *spell_time(int64_t time_ms, const char *pattern, GTimeZone *zone)
{
    int64_t spellable_ms = CLAMP(time_ms, EARLIEST_MS, LATEST_MS);
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) utc = g_date_time_add(epoch, spellable_ms * G_TIME_SPAN_MILLISECOND);

    if (zone) {
        /* At the very ends of the calendar, the local time may not exist. UTC then stands in for it. */
        g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
        if (local)
            return g_date_time_format(local, pattern);
    }
    return g_date_time_format(utc, pattern);
}

/* Whether requests carry local times. RFC 3339 and HTTP dates end in "Z" or "GMT", so they are always sent in UTC.
 * They are the only formats, apart from the user's own, that show seconds. */
static bool spells_local_time(const TimeFormat *format)
{
    bool names_utc = format->kind != TIME_FORMAT_CUSTOM && format->tick_ms == SECOND_MS;
    return format->has_zone && !names_utc;
}

/* Whether the clocks of `zone` change within an hour of a time. */
static bool is_near_clock_change(GTimeZone *zone, int64_t time_ms)
{
    int offset_before_s = zone_offset_s(zone, (time_ms - HOUR_MS) / SECOND_MS);
    int offset_after_s = zone_offset_s(zone, (time_ms + HOUR_MS) / SECOND_MS);
    return offset_before_s != offset_after_s;
}

/* Moves a window's edge outwards, far enough that its local spelling cannot mean a time inside the window. */
static int64_t widen_local_edge(const TimeFormat *format, int64_t time_ms, WindowSide side)
{
    /* When the clocks go back, each local time of one hour comes twice. Two hours away, none does. */
    int64_t edge_ms = time_ms;
    if (is_near_clock_change(format->zone, time_ms)) {
        if (side == WINDOW_SIDE_START)
            edge_ms -= 2 * HOUR_MS;
        else
            edge_ms += 2 * HOUR_MS;
    }

    /* Edges fall on whole ticks of UTC, but local days and hours begin at other moments. Spelling rounds down to the
     * local tick, which would pull the end of the window in. */
    if (side == WINDOW_SIDE_END && format->tick_ms > MINUTE_MS)
        edge_ms += format->tick_ms;
    return edge_ms;
}

json_t *time_format_spell_edge(const TimeFormat *format, int64_t time_ms, WindowSide side)
{
    if (!format->pattern) {
        int64_t whole_seconds = MAX(time_ms, 0) / SECOND_MS;
        return json_integer(whole_seconds * format->units_per_second);
    }

    g_autofree char *text = NULL;
    if (spells_local_time(format))
        text = spell_time(widen_local_edge(format, time_ms, side), format->pattern, format->zone);
    else
        text = spell_time(time_ms, format->pattern, NULL);
    return json_string(text);
}

char *time_format_spell_utc(int64_t time_ms)
{
    if (time_ms % SECOND_MS == 0)
        return spell_time(time_ms, RFC3339_PATTERN, NULL);
    return spell_time(time_ms, RFC3339_MICROSECONDS_PATTERN, NULL);
}

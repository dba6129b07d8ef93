#include "worker/connectors/rest/time_format.h"

#include <curl/curl.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/watermark.h"
#include "common/base/zone.h"

/* The years 1 to 9999. */
static const int64_t EARLIEST_MS = -62135596800000, LATEST_MS = 253402300799000;

/* GLib does not pad %Y, so the year is written as its century and the rest. */
#define DATE "%C%y-%m-%d"

static const struct {
    const char *name, *pattern;
    int64_t per_second;
} NAMED[] = {
    {"", DATE "T%TZ"},
    {"rfc3339", DATE "T%TZ"},
    {"date", DATE},
    {"http", "%a, %d %b %Y %T GMT"},
    {"epoch_seconds", NULL, 1},
    {"epoch_millis", NULL, 1000},
    {"epoch_micros", NULL, 1000000},
    {"number"},
};

static int64_t find_tick_ms(const char *pattern)
{
    return !pattern || g_regex_match_simple("%[STs]", pattern, 0, 0) ? SECOND_MS
           : g_regex_match_simple("%[MR]", pattern, 0, 0)            ? MINUTE_MS
           : g_regex_match_simple("%[HI]", pattern, 0, 0)            ? HOUR_MS
                                                                     : DAY_MS;
}

bool time_format_init(TimeFormat *format, const json_t *window, GError **error)
{
    const char *name = json_text(window, "format") ?: "", *zone = json_text(window, "zone");
    *format = (TimeFormat){name, name, .zone = zone ? zone_find(zone, "window.zone", error) : g_time_zone_new_utc(),
                           .has_zone = zone};
    if (!format->zone)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(NAMED); i++) {
        if (strcmp(NAMED[i].name, name) == 0) {
            format->pattern = NAMED[i].pattern;
            format->per_second = NAMED[i].per_second;
        }
    }
    format->tick_ms = find_tick_ms(format->pattern);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *sample = format->pattern == name ? g_date_time_format(now, name) : NULL;
    return format->pattern != name || (sample && g_regex_match_simple("%[-_0]?[deFs]", name, 0, 0)) ||
           fail_setting(error, "window.format",
                        "must be rfc3339, date, http, epoch_seconds, epoch_millis, epoch_micros, number, or a pattern "
                        "with a day in it, as \"%%Y-%%m-%%d %%H:%%M\"");
}

void time_format_clear(TimeFormat *format)
{
    g_clear_pointer(&format->zone, g_time_zone_unref);
}

static bool is_always_utc(const TimeFormat *format)
{
    return format->pattern != format->name && format->tick_ms == SECOND_MS;
}

static GDateTime *read_pattern(const TimeFormat *format, const char *text)
{
    struct tm parts = {0};
    const char *rest = format->pattern == format->name ? strptime(text, format->pattern, &parts) : NULL;
    if (!rest || *rest) { /* curl would also guess at dates with no day's name, which HTTP's all have */
        time_t time_s = g_ascii_isalpha(*text) ? curl_getdate(text, NULL) : -1;
        return time_s > 0 ? g_date_time_new_from_unix_utc(time_s) : NULL;
    }
    g_autoptr(GTimeZone) zone =
        strstr(format->pattern, "%z") ? g_time_zone_new_offset((int)parts.tm_gmtoff) : g_time_zone_ref(format->zone);
    return g_date_time_new(zone, parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min,
                           parts.tm_sec);
}

bool time_format_read(const TimeFormat *format, const char *text, int64_t *time_ms)
{
    if (format->per_second && watermark_kind(text) == WATERMARK_NUMBER) {
        int64_t units = CLAMP(g_ascii_strtoll(text, NULL, 10), 0, LATEST_MS / SECOND_MS * format->per_second);
        *time_ms = units / format->per_second * SECOND_MS + units % format->per_second * SECOND_MS / format->per_second;
        return true;
    }
    g_autoptr(GDateTime) time = watermark_parse_time_in(text, format->zone) ?: read_pattern(format, text);
    if (time)
        *time_ms = g_date_time_to_unix(time) * SECOND_MS + g_date_time_get_microsecond(time) / 1000;
    return time != NULL;
}

static char *spell(int64_t time_ms, const char *pattern, GTimeZone *zone)
{
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time =
        g_date_time_add(epoch, CLAMP(time_ms, EARLIEST_MS, LATEST_MS) * G_TIME_SPAN_MILLISECOND);
    g_autoptr(GDateTime) local = zone ? g_date_time_to_timezone(time, zone) : NULL;
    return g_date_time_format(local ?: time, pattern);
}

json_t *time_format_spell(const TimeFormat *format, int64_t time_ms, int direction)
{
    if (!format->pattern)
        return json_integer(MAX(time_ms, 0) / SECOND_MS * format->per_second);
    GTimeZone *zone = format->has_zone && !is_always_utc(format) ? format->zone : NULL;
    if (zone &&
        zone_offset_s(zone, (time_ms - HOUR_MS) / SECOND_MS) != zone_offset_s(zone, (time_ms + HOUR_MS) / SECOND_MS))
        time_ms += 2 * HOUR_MS * direction;
    if (zone && direction > 0 && format->tick_ms > MINUTE_MS) /* its ticks do not fall on those of UTC */
        time_ms += format->tick_ms;
    g_autofree char *text = spell(time_ms, format->pattern, zone);
    return json_string(text);
}

char *time_spell_position(int64_t time_ms)
{
    return spell(time_ms, time_ms % SECOND_MS ? DATE "T%T.%fZ" : DATE "T%TZ", NULL);
}

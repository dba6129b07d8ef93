/* How an API spells its watermarks: a collection's `window.format` and `window.zone`.
 *
 * Inside the connector, a time is a number of milliseconds since 1970. This module reads such times from the API's
 * records and from the settings, and spells them for requests and for checkpoints. A watermark may also be a counter,
 * such as an id that only grows. A counter stays text, and this module only tells it from a time. */
#pragma once

#include "worker/connectors/rest/settings.h"

typedef enum {
    TIME_FORMAT_UNSPECIFIED, /* no `window.format`: times are spelled as RFC 3339, and a small number is a counter */
    TIME_FORMAT_STANDARD,    /* rfc3339, date or http */
    TIME_FORMAT_CUSTOM,      /* the user's own pattern, such as "%d.%m.%Y" */
    TIME_FORMAT_EPOCH,       /* epoch_seconds, epoch_millis or epoch_micros */
    TIME_FORMAT_COUNTER,     /* number */
} TimeFormatKind;

typedef struct {
    TimeFormatKind kind;
    const char *pattern;      /* for g_date_time_format(); NULL for an epoch and for a counter */
    int64_t units_per_second; /* for an epoch; otherwise 0 */

    /* The smallest step that a request can express: a day for "date", a minute for "%F %R". Never under a second. */
    int64_t tick_ms;

    GTimeZone *zone; /* UTC unless `has_zone` */
    bool has_zone;   /* `window.zone` was given */
} TimeFormat;

/* Checks `window.format` and `window.zone`. A failure is a config error about one of them. */
bool time_format_check(const WindowSettings *window, GError **error);

/* Returns the format of settings that have passed time_format_check(). It borrows their texts, and must be cleared. */
TimeFormat time_format_of(const WindowSettings *window);
void time_format_clear(TimeFormat *format);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TimeFormat, time_format_clear)

/* Whether a watermark is a counter and not a time. Where no format is given, a number counts as one only if it is too
 * small to be a recent Unix time. */
bool time_format_is_counter(const TimeFormat *format, const char *text);

/* Reads ISO 8601, an HTTP date, or the format's own spelling, and rounds down to a millisecond. Returns false, and
 * leaves `*time_ms` alone, if `text` is none of these. */
bool time_format_read(const TimeFormat *format, const char *text, int64_t *time_ms);

/* Checks that `text` is a counter or a time, so that a read can begin or end at it. `origin` names the setting or the
 * option that the text came from. A failure is a config error about `origin`, or about `window.format` for a number
 * that could be either. */
bool time_format_check_value(const TimeFormat *format, const char *text, const char *origin, GError **error);

/* The side of a window that a time is spelled for. */
typedef enum { WINDOW_SIDE_START, WINDOW_SIDE_END } WindowSide;

/* Spells an edge of a window for a request, as a new JSON string or integer.
 *
 * A local time may be ambiguous, as when the clocks go back. The edge is then moved away from the window, so that the
 * window is too wide and never too narrow, whichever way the API reads it. */
json_t *time_format_spell_edge(const TimeFormat *format, int64_t time_ms, WindowSide side);

/* Spells a time as ISO 8601 in UTC, which is how checkpoints keep it. The result is newly allocated. */
char *time_format_spell_utc(int64_t time_ms);

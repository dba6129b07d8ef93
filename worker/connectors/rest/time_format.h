/* How an API spells times: a collection's `window.format` and `window.zone`. Times are Unix milliseconds. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

typedef struct {
    const char *name;    /* as it was given; empty for the default */
    const char *pattern; /* for g_date_time_format(); NULL for a number */
    int64_t per_second;  /* for a Unix time, its units in a second; else 0 */
    int64_t tick_ms;     /* the least step that it can show */
    GTimeZone *zone;
    bool has_zone; /* one other than UTC */
} TimeFormat;

/* Borrows `window`, which may be NULL. Must be cleared even if it fails. */
bool time_format_init(TimeFormat *format, const json_t *window, GError **error);
void time_format_clear(TimeFormat *format);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TimeFormat, time_format_clear)

/* Reads ISO 8601, an HTTP date, or the format's own spelling. Rounds down. */
bool time_format_read(const TimeFormat *format, const char *text, int64_t *time_ms);

/* A window's edge in a request, as a new value. Where the spelling could mean several times, all of them are on
 * the outside of `time_ms`: before it with a `direction` of -1, and after it with 1. */
json_t *time_format_spell(const TimeFormat *format, int64_t time_ms, int direction);

/* A time in a checkpoint: ISO 8601, in UTC. Newly allocated. */
char *time_spell_position(int64_t time_ms);

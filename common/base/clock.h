/* Time for deadlines and backoff, and durations as users write them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* Milliseconds that never go back. */
int64_t clock_now_ms(void);

/* How long to wait after the given number of failures in a row: doubling, jittered and capped. */
int clock_backoff_ms(int64_t failures);

/* Reads "250ms", "30s", "10m", "1h", "30d", or several of them together, as "1h30m". */
bool duration_parse(const char *text, int64_t *duration_ms);

/* The shortest exact spelling, newly allocated. */
char *duration_format(int64_t duration_ms);

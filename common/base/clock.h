/* Time for deadlines and backoff, and durations as users write them. All of it is counted in milliseconds. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* Reads a clock that never goes back, even if the time of day is changed. Its start is arbitrary, so only the
 * difference between two readings on one machine means anything. */
int64_t clock_now_ms(void);

/* Returns how long to wait after `failures` failures in a row. The longest wait is half a second after one failure,
 * and doubles with each further one, up to a minute. The result is a random time between half of that and all of it,
 * so that tasks that failed together do not retry together. */
int clock_backoff_ms(int64_t failures);

/* Reads a duration such as "250ms", "30s", "10m", "1h" or "30d", or a sum of them such as "1h30m". Only "0" needs no
 * unit. Returns false for any other text, and for a duration of over 1,000 years. */
bool duration_parse(const char *text, int64_t *duration_ms);

/* Writes a duration in the largest unit that gives a whole number: 5400000 is "90m". The caller frees the result. */
char *duration_format(int64_t duration_ms);

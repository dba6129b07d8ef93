/* Counts, durations and times, as tables and reports show them to people. Each result is newly allocated. */
#pragma once

#include <stdint.h>

/* A count that is not negative, as "1,234,567", whatever the locale. */
char *humanize_count(int64_t count);

/* A duration as "2.4 s", or from a minute up as "3 min 05 s". */
char *humanize_elapsed(int64_t elapsed_ms);

/* An ISO 8601 time in UTC, cut to whole seconds, as "2024-01-31T10:00:00Z". */
char *humanize_utc_time(const char *iso_time);

/* A count with its noun, as "1 table" or "1,200 tables". */
char *humanize_count_of(int64_t count, const char *noun);

/* A size in the units of PostgreSQL's pg_size_pretty(), as "512 bytes" or "1.5 GB". */
char *humanize_bytes(int64_t bytes);

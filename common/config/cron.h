/* Five-field cron expressions, over a wall clock that knows no zones: seconds since 1970, as if it showed UTC. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELDS };

typedef struct {
    uint64_t values[CRON_FIELDS]; /* a bit for each */
    bool starred[CRON_FIELDS];    /* it begins with a star */
} Cron;

/* Refuses an expression that never matches. The error is about the setting "". */
bool cron_parse(const char *text, Cron *cron, GError **error);

/* The first whole minute that matches, at or after `wall_s`. */
int64_t cron_next(const Cron *cron, int64_t wall_s);

/* Whether it names times of day, and is not a rhythm such as "every 15 minutes". */
bool cron_names_times(const Cron *cron);

/* Cron expressions, as in crontab(5): five fields, for the minute, the hour, the day, the month and the weekday.
 *
 * Each field is a list of items, with commas between. An item is a star, a value or a range, perhaps with a step after
 * a slash. Months and weekdays may be given by their first three letters, a ? counts as a star, and a nickname such as
 * @daily may stand for the whole expression.
 *
 * This module knows no time zones. It works in *wall time*: what a clock on the wall shows, counted in seconds since
 * 1970 as if that clock showed UTC. schedule.c converts between wall time and real moments. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

typedef enum { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY } CronField;
enum { CRON_FIELD_COUNT = CRON_WEEKDAY + 1 };

/* Both arrays are indexed by CronField. */
typedef struct {
    uint64_t values[CRON_FIELD_COUNT]; /* bit N is set if the field matches the value N; Sunday is weekday 0 */
    bool begins_with_star[CRON_FIELD_COUNT];
} Cron;

/* Fills in `cron` from `text`. Fails, with a config error about the setting "", if the expression is malformed, or
 * could never match, as for 30 February. */
bool cron_parse(const char *text, Cron *cron, GError **error);

/* The first whole minute at or after `wall_s` that `cron` matches, in wall time. Returns -1 only for an expression that
 * never matches, which cron_parse() has refused. */
int64_t cron_next(const Cron *cron, int64_t wall_s);

/* Whether the expression names times of day, such as 02:15, and is not a rhythm, such as every 15 minutes or once in
 * every hour. The two are treated differently when clocks go back. */
bool cron_names_times(const Cron *cron);

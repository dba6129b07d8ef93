/* When a schedule ticks: at the multiples of an interval, or by cron in a time zone.
 *
 * Where daylight saving skips a time, it ticks as the gap ends. Where it repeats one, a time of day ticks
 * once, and a rhythm such as "every 15 minutes" goes on through both. */
#pragma once

#include "common/config/setting.h"

/* The members of a schedule: {cron, zone}. */
extern const Setting SCHEDULE_SETTINGS[];

/* Sets `*tick_s` to the first tick after `after_s`, both in Unix seconds. An error names one of those members. */
bool schedule_next(const json_t *schedule, int64_t after_s, int64_t *tick_s, GError **error);

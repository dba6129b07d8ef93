/* When a collection's schedule ticks. The `cron` of a schedule is one of four things:
 *
 *   an interval, as 30s   It ticks at each multiple of the interval since 1970, so 24h ticks at midnight UTC.
 *   a cron expression     It ticks when the clocks of its `zone` show a time that matches; see cron.h.
 *   on_arrival            It never ticks by the clock. Runs start when the source has something new.
 *   continuous            Likewise, but with no delay. See migrations/functions/continuous.sql.
 *
 * Where daylight saving skips a time, the schedule ticks as the gap ends. Where it repeats one, a time of day ticks
 * only once, and a rhythm such as "every 15 minutes" goes on through both. */
#pragma once

#include "common/config/connector_spec.h"

/* The members of a schedule: {cron, zone}. */
extern const Setting SCHEDULE_SETTINGS[];

/* Whether a schedule, which may be NULL, is on_arrival or continuous, and so never ticks by the clock. */
bool schedule_follows_source(const json_t *schedule);

/* Whether a worker can look if the source of a collection with these settings has something new. */
bool schedule_can_peek(const ConnectorSpec *spec, const json_t *collection);

/* Fails with a config error about `cron` if a schedule, which may be NULL, is continuous and cannot peek. */
bool schedule_check_source(const json_t *schedule, const ConnectorSpec *spec, const json_t *collection, GError **error);

/* Sets `*tick_s` to the first tick after `after_s`, both in Unix seconds. If there is none, that is the end of the year
 * 9999. `schedule` is parsed from SCHEDULE_SETTINGS, and must have a `cron`. Fails with a config error about `cron` or
 * `zone`, so this also serves to check a schedule. */
bool schedule_next(const json_t *schedule, int64_t after_s, int64_t *tick_s, GError **error);

/* Cron and daylight saving
 * ------------------------
 *
 * A cron expression matches *wall times*, which are what a zone's clocks show. A tick is a *moment*, in Unix time. A
 * moment is its wall time less the zone's offset from UTC, but the offset itself depends on the moment. So we take the
 * offsets of a day before and a day after, which gives two candidates for the moment, and see which of them is true to
 * its own offset. On most days the two offsets are equal, and so are the candidates.
 *
 * For example, take 02:15 in Berlin, whose offset changes between +1 and +2 at 01:00 UTC:
 *
 *   Date            By the earlier offset   By the later offset   Result
 *   28 March 2027   01:15 UTC: false, +2    00:15 UTC: false, +1  The clocks skip 02:15. It ticks as the gap ends, at
 *                                                                 01:00 UTC.
 *   31 October      00:15 UTC: true         01:15 UTC: true       The clocks show 02:15 twice.
 *
 * For a time that is shown twice, "15 2 * * *" ticks only at the first moment, since a daily job should run once. A
 * rhythm such as "15 * * * *" ticks at both, since it should leave no gap of two hours.
 *
 * Wall times and moments are then no longer in the same order. After 00:30 UTC on 31 October, the clocks have already
 * passed 02:15, and yet that rhythm's next tick is 02:15 again, at 01:15 UTC. So the search begins at the earliest wall
 * time that may still come, and remembers the earliest second showing that it passes on its way. */
#include "common/config/schedule.h"

#include "common/base/json.h"
#include "common/base/zone.h"
#include "common/config/cron.h"

enum {
    MINUTE_S = 60,
    /* How far to look back and ahead for a zone's offsets. No zone changes its offset twice within this long. */
    NEARBY_S = 24 * 60 * 60,
};

/* The end of the year 9999. */
static const int64_t NEVER_S = 253402300799;

const Setting SCHEDULE_SETTINGS[] = {
    {"cron", SETTING_TEXT,
     .help = "Five fields, as `*/5 * * * *`, or a nickname such as `@daily`, an interval, `on_arrival` or "
             "`continuous`."},
    {"zone", SETTING_TEXT, .default_value = "UTC", .help = "The time zone of `cron`, as `Europe/Berlin`."},
    {},
};

/* The moments at which a zone's clocks show one wall time. They are equal, unless that time is shown twice. */
typedef struct {
    int64_t first_s;
    int64_t second_s;
} Moments;

static Moments only_moment(int64_t moment_s)
{
    return (Moments){.first_s = moment_s, .second_s = moment_s};
}

/* The moments at which the clocks of `zone` show `wall_s`. For a wall time that the clocks skip, gives the moment at
 * which the gap ends. The comment at the top of this file has an example. */
static Moments find_moments(GTimeZone *zone, int64_t wall_s)
{
    int earlier_offset_s = zone_offset_s(zone, wall_s - NEARBY_S);
    int later_offset_s = zone_offset_s(zone, wall_s + NEARBY_S);
    int64_t by_earlier_s = wall_s - earlier_offset_s;
    int64_t by_later_s = wall_s - later_offset_s;

    /* A candidate is true if the offset that it was made with is in force at that moment. */
    bool is_earlier_true = zone_offset_s(zone, by_earlier_s) == earlier_offset_s;
    bool is_later_true = zone_offset_s(zone, by_later_s) == later_offset_s;
    if (is_earlier_true && is_later_true)
        return (Moments){.first_s = by_earlier_s, .second_s = by_later_s};
    if (is_earlier_true)
        return only_moment(by_earlier_s);

    /* If the clocks go forward over this wall time, the later offset's candidate still lies before the change. Walking
     * on from it finds the first minute after the gap. For any other wall time, that candidate is true as it is. */
    int64_t moment_s = by_later_s;
    bool goes_forward = earlier_offset_s < later_offset_s;
    while (goes_forward && zone_offset_s(zone, moment_s) == earlier_offset_s)
        moment_s += MINUTE_S;
    return only_moment(moment_s);
}

/* The first moment after `after_s` at which `cron` ticks in `zone`. */
static int64_t find_next_cron_tick(const Cron *cron, GTimeZone *zone, int64_t after_s)
{
    /* Near a change of offset, a wall time that the clocks have passed may be yet to come again. Starting from the
     * smaller of the two offsets makes sure that none is missed. */
    int earlier_offset_s = zone_offset_s(zone, after_s - NEARBY_S);
    int later_offset_s = zone_offset_s(zone, after_s + NEARBY_S);
    int64_t search_from_s = after_s + MIN(earlier_offset_s, later_offset_s);

    /* A rhythm also ticks when a wall time is shown for the second time. A time of day does not. */
    bool ticks_on_repeats = !cron_names_times(cron);
    int64_t earliest_repeat_s = INT64_MAX;

    while (true) {
        int64_t wall_s = cron_next(cron, search_from_s);
        Moments moments = find_moments(zone, wall_s);

        /* Later wall times are first shown later still, so only a repeat that was passed on the way can come sooner. */
        if (moments.first_s > after_s)
            return MIN(moments.first_s, earliest_repeat_s);

        if (ticks_on_repeats && moments.second_s > after_s)
            earliest_repeat_s = MIN(earliest_repeat_s, moments.second_s);
        search_from_s = wall_s + 1;
    }
}

/* Sets `*tick_s` to the first multiple of `interval_ms` after `after_s`. Fails unless the interval is whole seconds,
 * and `zone_name` is the default. */
static bool find_next_interval_tick(int64_t interval_ms, const char *zone_name, int64_t after_s, int64_t *tick_s,
                                    GError **error)
{
    if (interval_ms == 0 || interval_ms % SECOND_MS != 0)
        return fail_setting(error, "cron", "is an interval, and must be one or more whole seconds");
    if (strcmp(zone_name, "UTC") != 0)
        return fail_setting(error, "zone", "has no effect on an interval. Remove it, or use five fields");

    int64_t interval_s = interval_ms / SECOND_MS;
    int64_t ticks_so_far = after_s / interval_s;
    *tick_s = (ticks_so_far + 1) * interval_s;
    return true;
}

bool schedule_follows_source(const json_t *schedule)
{
    return json_text_is(schedule, "cron", "on_arrival") || json_text_is(schedule, "cron", "continuous");
}

bool schedule_can_peek(const ConnectorSpec *spec, const json_t *collection)
{
    if (spec->can_peek)
        return spec->can_peek(collection);
    return connector_has_capability(spec, CAN_PEEK);
}

bool schedule_check_source(const json_t *schedule, const ConnectorSpec *spec, const json_t *collection, GError **error)
{
    if (!json_text_is(schedule, "cron", "continuous") || schedule_can_peek(spec, collection))
        return true;

    return fail_setting(error, "cron",
                        "is continuous, but this source cannot tell when it has something new, as a PostgreSQL table "
                        "with watermark: log, a Kafka topic or a folder can. Give an interval, such as 5s");
}

bool schedule_next(const json_t *schedule, int64_t after_s, int64_t *tick_s, GError **error)
{
    /* The zone is looked up whatever the kind of schedule, so that an unknown one is always refused. */
    const char *zone_name = json_text(schedule, "zone");
    g_autoptr(GTimeZone) zone = zone_new(zone_name, "zone", error);
    if (!zone)
        return false;

    const char *text = json_text(schedule, "cron");
    if (schedule_follows_source(schedule)) {
        *tick_s = NEVER_S;
        return true;
    }

    int64_t interval_ms;
    if (duration_parse(text, &interval_ms))
        return find_next_interval_tick(interval_ms, zone_name, after_s, tick_s, error);

    Cron cron;
    if (!cron_parse(text, &cron, error)) {
        error_nest_setting(error, "cron");
        return false;
    }
    *tick_s = find_next_cron_tick(&cron, zone, after_s);
    return true;
}

#include "common/config/schedule.h"

#include "common/base/json.h"
#include "common/base/zone.h"
#include "common/config/cron.h"

/* No zone changes its offset twice within this long. */
enum { NEARBY_S = 24 * 60 * 60 };

static const int64_t NEVER_S = 253402300799; /* the end of the year 9999 */

const Setting SCHEDULE_SETTINGS[] = {
    {"cron", SETTING_TEXT,
     .help = "Five fields, as `*/5 * * * *`, or a nickname such as `@daily`, an interval, or `on_arrival`."},
    {"zone", SETTING_TEXT, .default_value = "UTC", .help = "The time zone of `cron`, as `Europe/Berlin`."},
    {},
};

/* The moments at which the zone's clocks show `wall_s`: the same one twice, unless the time is repeated. */
static void find_moments(GTimeZone *zone, int64_t wall_s, int64_t *first_s, int64_t *second_s)
{
    int before = zone_offset_s(zone, wall_s - NEARBY_S), after = zone_offset_s(zone, wall_s + NEARBY_S);
    *first_s = wall_s - before;
    *second_s = wall_s - after;
    if (zone_offset_s(zone, *first_s) != before) {
        while (before < after && zone_offset_s(zone, *second_s) == before) /* in a gap */
            *second_s += 60;
        *first_s = *second_s;
    } else if (zone_offset_s(zone, *second_s) != after) {
        *second_s = *first_s;
    }
}

static int64_t next_in_zone(const Cron *cron, GTimeZone *zone, int64_t after_s)
{
    /* Near a change of offset, a time that the clocks have passed may be yet to come again. */
    int least = MIN(zone_offset_s(zone, after_s - NEARBY_S), zone_offset_s(zone, after_s + NEARBY_S));
    int64_t repeat_s = INT64_MAX;
    for (int64_t wall_s = after_s + least;; wall_s++) {
        wall_s = cron_next(cron, wall_s);
        int64_t first_s, second_s;
        find_moments(zone, wall_s, &first_s, &second_s);
        if (first_s > after_s)
            return MIN(first_s, repeat_s);
        if (second_s > after_s && !cron_names_times(cron))
            repeat_s = MIN(second_s, repeat_s);
    }
}

bool schedule_next(const json_t *schedule, int64_t after_s, int64_t *tick_s, GError **error)
{
    const char *text = json_text(schedule, "cron");
    g_autoptr(GTimeZone) zone = zone_find(json_text(schedule, "zone"), "zone", error);
    if (!zone)
        return false;

    if (strcmp(text, "on_arrival") == 0) {
        *tick_s = NEVER_S;
        return true;
    }
    int64_t interval_ms;
    if (duration_parse(text, &interval_ms)) {
        if (!interval_ms || interval_ms % SECOND_MS)
            return fail_setting(error, "cron", "is an interval, and must be one or more whole seconds");
        if (!json_text_is(schedule, "zone", "UTC"))
            return fail_setting(error, "zone", "has no effect on an interval. Remove it, or use five fields");
        int64_t interval_s = interval_ms / SECOND_MS;
        *tick_s = (after_s / interval_s + 1) * interval_s;
        return true;
    }
    Cron cron;
    if (!cron_parse(text, &cron, error)) {
        error_nest_setting(error, "cron");
        return false;
    }
    *tick_s = next_in_zone(&cron, zone, after_s);
    return true;
}

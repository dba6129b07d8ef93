#include "coordinator/run/scheduler.h"

#include "common/base/log.h"
#include "common/config/schedule.h"

enum {
    MAX_STARTS_AT_ONCE = 50,
    FALLBACK_INTERVAL_S = 60 * 60, /* for a schedule that this machine cannot read, as when it lacks the time zone */
};

/* Adds the member `next` to a row of tidemark.schedule_due().
 *
 * The next tick is the first after the database's present time, and not the first after the tick that is due. Any ticks
 * between those two were missed, and the run that starts now stands for them all. */
static void add_next_tick(json_t *schedule)
{
    int64_t now_s = json_int(schedule, "now");
    int64_t tick_s = now_s + FALLBACK_INTERVAL_S;

    g_autoptr(GError) error = NULL;
    if (!schedule_next(schedule, now_s, &tick_s, &error))
        log_error("%s runs hourly, since on this machine its schedule's %s %s", json_text(schedule, "collection"),
                  error_setting(error), error->message);
    json_object_set_new(schedule, "next", json_integer(tick_s));
}

bool scheduler_start_due_runs(Store *store, const char *holder, int lease_ms, bool *has_more, GError **error)
{
    json_auto_t *due = store_get_json(store, "SELECT jsonb_agg(due) FROM tidemark.schedule_due($1) due",
                                      DB_ARGS(MAX_STARTS_AT_ONCE), error);
    if (!due)
        return false;

    *has_more = json_array_size(due) == MAX_STARTS_AT_ONCE;
    if (json_array_size(due) == 0)
        return true;

    json_each (schedule, due)
        add_next_tick(schedule);
    return store_exec(store, "SELECT tidemark.schedule_fire(due, $2, $3) FROM jsonb_array_elements($1) due",
                      DB_ARGS(due, holder, lease_ms), error);
}

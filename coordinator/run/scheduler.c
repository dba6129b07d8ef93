#include "coordinator/run/scheduler.h"

#include "common/base/log.h"
#include "common/config/schedule.h"

enum { MOST_AT_ONCE = 50, UNREADABLE_PAUSE_S = 60 * 60 };

/* The next tick follows the database's present, and not the tick that is due: those between were missed. */
static void add_next_tick(json_t *due)
{
    int64_t tick_s = json_int(due, "now") + UNREADABLE_PAUSE_S;
    g_autoptr(GError) error = NULL;
    if (!schedule_next(due, json_int(due, "now"), &tick_s, &error))
        log_error("%s runs hourly, since on this machine its schedule's %s %s", json_text(due, "collection"),
                  error_setting(error), error->message);
    json_object_set_new(due, "next", json_integer(tick_s));
}

bool scheduler_fire(Store *store, const char *holder, int lease_ms, bool *more, GError **error)
{
    json_auto_t *due =
        store_get_json(store, "SELECT jsonb_agg(due) FROM tidemark.schedule_due($1) due", DB_ARGS(MOST_AT_ONCE), error);
    *more = json_array_size(due) == MOST_AT_ONCE;
    if (!json_array_size(due))
        return due != NULL;
    json_each (schedule, due)
        add_next_tick(schedule);
    return store_exec(store, "SELECT tidemark.schedule_fire(due, $2, $3) FROM jsonb_array_elements($1) due",
                      DB_ARGS(due, holder, lease_ms), error);
}

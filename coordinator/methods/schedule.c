/* The methods that set and hold schedules. Each returns the collection's row of tidemark.status. */
#include "common/config/schedule.h"

#include "coordinator/methods/methods.h"

static json_t *change(Services *services, const char *sql, const DbArg *args, const json_t *params, GError **error)
{
    if (!store_exec(services->store, sql, args, error))
        return NULL;
    return method_get_one(services, "SELECT to_json(s) FROM tidemark.status s WHERE collection = $1",
                          DB_ARGS(json_text(params, "collection")), params, "collection", error);
}

static json_t *schedule_set(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const json_t *schedule = json_get(params, "cron") ? params : NULL;
    int64_t tick_s = 0;
    if (schedule && !schedule_next(schedule, time(NULL), &tick_s, error))
        return NULL;
    return change(services, "SELECT tidemark.schedule_set($1, $2, $3, $4)",
                  DB_ARGS(json_text(params, "collection"), json_flag(params, "full"), schedule, tick_s), params, error);
}

static json_t *collection_pause(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return change(services, "SELECT tidemark.schedule_pause($1, true)", DB_ARGS(json_text(params, "collection")),
                  params, error);
}

static json_t *collection_resume(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return change(services, "SELECT tidemark.schedule_pause($1, false)", DB_ARGS(json_text(params, "collection")),
                  params, error);
}

/* clang-format off */
#define FULL {"full", SETTING_BOOLEAN, .help = "It is the schedule of complete reads, `full_schedule`."}

const RpcMethod SCHEDULE_METHODS[] = {
    {"schedule.set", "Sets a schedule, which stands until the file's own changes. Returns the collection's status.",
     PARAMS(PARAM_COLLECTION,
            {"cron", SETTING_TEXT, .required = true, .help = "Five fields, or an interval such as `30s`."},
            {"zone", SETTING_TEXT, .default_value = "UTC", .help = "The time zone of `cron`."},
            FULL),
     "{'collection': 'orders', 'cron': '15 2 * * *', 'zone': 'Europe/Berlin'}", schedule_set},
    {"schedule.clear", "Removes a schedule, in the same way.",
     PARAMS(PARAM_COLLECTION, FULL), "{'collection': 'orders'}", schedule_set},
    {"collection.pause",
     "Holds a collection's schedules. A run that is under way goes on, and `run.start` still works.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", collection_pause},
    {"collection.resume", "Releases them. Ticks that were missed become one run.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", collection_resume},
    {},
};
/* clang-format on */

/* The methods that set schedules, and pause them. Each returns the collection's row of tidemark.status. */
#include "common/config/schedule.h"

#include "common/config/description.h"
#include "coordinator/methods/methods.h"

/* Runs a statement that changes the collection in `params`, and then returns the collection's status. */
static json_t *change_and_get_status(Services *services, const char *sql, const DbArg *args, const json_t *params,
                                     GError **error)
{
    if (!store_exec(services->store, sql, args, error))
        return NULL;
    return method_get_one(services, "SELECT to_json(s) FROM tidemark.status s WHERE collection = $1",
                          DB_ARGS(json_text(params, "collection")), params, "collection", error);
}

/* Stores `schedule`, which is {cron, zone} and is first due at `tick_s`. With NULL, removes the schedule. */
static json_t *store_schedule(Services *services, const json_t *params, const json_t *schedule, int64_t tick_s,
                              GError **error)
{
    const char *collection = json_text(params, "collection");
    bool is_full_schedule = json_flag(params, "full");
    return change_and_get_status(services, "SELECT tidemark.schedule_set($1, $2, $3, $4)",
                                 DB_ARGS(collection, is_full_schedule, schedule, tick_s), params, error);
}

/* Fails if the parameters ask for a schedule that follows the source, and the collection cannot have that. */
static bool check_fits_collection(Services *services, const json_t *params, GError **error)
{
    if (!schedule_follows_source(params))
        return true;
    if (json_flag(params, "full"))
        return fail_setting(error, "cron", "must be a time or an interval for the schedule of complete reads");

    g_autoptr(TaskRequest) request = method_make_request(services, params, TASK_PEEK, error);
    if (!request)
        return false;

    /* An installed connector is known only while a worker has it. One that cannot peek then runs once an hour. */
    const RunContext *context = request->run;
    json_auto_t *catalog = known_workers_describe_connectors(fleet_workers(services->fleet));
    g_autoptr(GPtrArray) specs = description_gather(services->connector_specs, json_get(catalog, "descriptions"));
    list_each (const ConnectorSpec, spec, specs)
        if (strcmp(spec->name, context->source->type) == 0)
            return schedule_check_source(params, spec, context->collection->settings, error);
    return true;
}

static json_t *set_schedule(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    /* The parameters `cron` and `zone` are all that a schedule has. Finding its first tick also checks them. */
    const json_t *schedule = params;
    int64_t tick_s;
    if (!schedule_next(schedule, time(NULL), &tick_s, error))
        return NULL;
    if (!check_fits_collection(services, params, error))
        return NULL;
    return store_schedule(services, params, schedule, tick_s, error);
}

static json_t *clear_schedule(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return store_schedule(services, params, NULL, 0, error);
}

static json_t *pause_collection(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return change_and_get_status(services, "SELECT tidemark.schedule_pause($1, true)",
                                 DB_ARGS(json_text(params, "collection")), params, error);
}

static json_t *resume_collection(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return change_and_get_status(services, "SELECT tidemark.schedule_pause($1, false)",
                                 DB_ARGS(json_text(params, "collection")), params, error);
}

/* clang-format off */
#define PARAM_FULL {"full", SETTING_BOOLEAN, .help = "It is the schedule of complete reads, `full_schedule`."}

const RpcMethod SCHEDULE_METHODS[] = {
    {"schedule.set", "Sets a schedule, which stands until the file's own changes. Returns the collection's status.",
     PARAMS(PARAM_COLLECTION,
            {"cron", SETTING_TEXT, .required = true,
             .help = "Five fields, an interval such as `30s`, `on_arrival` or `continuous`."},
            {"zone", SETTING_TEXT, .default_value = "UTC", .help = "The time zone of `cron`."},
            PARAM_FULL),
     "{'collection': 'orders', 'cron': '15 2 * * *', 'zone': 'Europe/Berlin'}", set_schedule},
    {"schedule.clear", "Removes a schedule, in the same way.",
     PARAMS(PARAM_COLLECTION, PARAM_FULL), "{'collection': 'orders'}", clear_schedule},
    {"collection.pause",
     "Holds a collection's schedules. A run that is under way goes on, and `run.start` still works.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", pause_collection},
    {"collection.resume", "Releases them. Ticks that were missed become one run.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", resume_collection},
    {},
};
/* clang-format on */

/* The methods that start and stop runs, and say what is going on. */
#include "coordinator/methods/methods.h"
#include "coordinator/methods/run.sql.h"

enum { MAX_REQUEST_ID_BYTES = 250 };

static json_t *collection_list(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("collections", store_get_json(services->store, SQL_LIST_COLLECTIONS, NULL, error));
}

static json_t *worker_list(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("workers", fleet_describe(services->fleet));
}

static json_t *run_start_as(Services *services, const char *collection, const json_t *params, GError **error)
{
    if (json_string_length(json_get(params, "id")) > MAX_REQUEST_ID_BYTES) {
        error_set(error, ERROR_CONFIG, "the id is longer than %d bytes", MAX_REQUEST_ID_BYTES);
        return NULL;
    }
    if (json_flag(params, "full") && (json_get(params, "from") || json_get(params, "to"))) {
        error_set(error, ERROR_CONFIG, "a run is either full or of a range");
        return NULL;
    }
    return method_wrap("run", roster_start(services->roster, collection, params, error));
}

static json_t *run_start(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return run_start_as(services, json_text(params, "collection"), params, error);
}

static json_t *letters_replay(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *request = json_pack("{sb sO*}", "replay", true, "id", json_get(params, "id"));
    return run_start_as(services, json_text(params, "collection"), request, error);
}

static json_t *collection_verify(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *request = json_pack("{s{sO} sb sO*}", "verification", "limit", json_get(params, "limit"), "full", true,
                                     "id", json_get(params, "id"));
    return run_start_as(services, json_text(params, "collection"), request, error);
}

static json_t *letters_list(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_run_errand(services, method_order_for(services, params, "letters", error), params, call);
}

static json_t *run_retry(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap(
        "run", roster_retry(services->roster, json_int(params, "run"), json_flag(params, "allow_shrink"), error));
}

static json_t *run_request_cancel(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("run", roster_cancel(services->roster, json_int(params, "run"), error));
}

static json_t *run_get(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    int64_t id = json_int(params, "run");
    json_t *description = method_get_one(services, SQL_GET_RUN, DB_ARGS(id), params, "run", error);
    const Run *run = roster_find(services->roster, id);
    if (description && run)
        run_add_progress(run, description);
    return description;
}

static json_t *run_list(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("runs",
                       store_get_json(services->store, SQL_LIST_RUNS,
                                      DB_ARGS(json_get(params, "collection"), json_int(params, "limit")), error));
}

/* clang-format off */
#define RUN {"run", SETTING_INTEGER, .required = true, .help = "The run's id."}
#define ALLOW_SHRINK {"allow_shrink", SETTING_BOOLEAN, .help = "Lift the shrink guard for this run."}

const RpcMethod RUN_METHODS[] = {
    {"collection.list", "Returns `collections`, the rows of `tidemark.status`.", PARAMS(), "{}", collection_list},
    {"worker.list", "Returns `workers`, those that this coordinator hears from.", PARAMS(), "{}", worker_list},
    {"run.start", "Takes the collection's lease and queues a run. Returns its id, `run`.",
     PARAMS(PARAM_COLLECTION,
            {"id", SETTING_TEXT, .help = "Your own name for the run. The same one returns the same run, ended or not."},
            {"full", SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."},
            {"from", SETTING_TEXT, .help = "Read only from this watermark on, and leave the checkpoint alone."},
            {"to", SETTING_TEXT, .help = "Likewise, only up to this one."},
            ALLOW_SHRINK),
     "{'collection': 'orders', 'id': 'nightly-2027-01-31'}", run_start},
    {"run.get", "Returns a run's `state`, `error`, row counts and progress.", PARAMS(RUN), "{'run': 1}", run_get},
    {"run.list", "Returns `runs`, each as from `run.get`.",
     PARAMS({"collection", SETTING_NAMES, .help = "Only the runs of these collections."}, PARAM_LIMIT),
     "{'collection': 'orders', 'limit': 5}", run_list},
    {"run.cancel", "Asks a run to stop. One that has already published succeeds.",
     PARAMS(RUN), "{'run': 1}", run_request_cancel},
    {"run.retry", "Queues a failed or cancelled run again, keeping its finished batches.",
     PARAMS(RUN, ALLOW_SHRINK), "{'run': 1}", run_retry},
    {"dead_letter.list", "Returns `letters`, each with its `record` as JSON text.",
     PARAMS(PARAM_COLLECTION, PARAM_LIMIT), "{'collection': 'orders'}", letters_list},
    {"dead_letter.replay", "Queues a run that loads the collection's dead letters. Returns its id, `run`.",
     PARAMS(PARAM_COLLECTION, {"id", SETTING_TEXT, .help = "As for `run.start`."}),
     "{'collection': 'orders'}", letters_replay},
    {"collection.verify", "Queues a run that compares the tables with the source. Its `verification` has the outcome.",
     PARAMS(PARAM_COLLECTION, {"id", SETTING_TEXT, .help = "As for `run.start`."},
            {"limit", SETTING_INTEGER, .default_value = "100", .max = 10000, .help = "The most keys to list for a table."}),
     "{'collection': 'notes'}", collection_verify},
    {},
};
/* clang-format on */

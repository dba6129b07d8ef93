/* The methods that start and stop runs, and say what is going on. */
#include "coordinator/methods/methods.h"
#include "coordinator/methods/run.sql.h"

/* The longest parameter `id`, which is the caller's own name for a run. */
enum { MAX_ID_BYTES = 250 };

static json_t *list_collections(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const DbArg *args = DB_ARGS(json_text(params, "table_set"), json_flag(params, "brief"));
    json_t *collections = store_get_json(services->store, SQL_LIST_COLLECTIONS, args, error);
    return method_wrap("collections", collections);
}

static json_t *list_workers(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("workers", known_workers_describe(fleet_workers(services->fleet)));
}

/* Queues a run of `collection`, and returns a new {run}. `request` is as tidemark.run_start() takes it. */
static json_t *queue_run(Services *services, const char *collection, const json_t *request, GError **error)
{
    if (json_string_length(json_get(request, "id")) > MAX_ID_BYTES) {
        error_set(error, ERROR_CONFIG, "the id is longer than %d bytes", MAX_ID_BYTES);
        return NULL;
    }

    bool has_range = json_get(request, "from") || json_get(request, "to");
    if (json_flag(request, "full") && has_range) {
        error_set(error, ERROR_CONFIG, "a run is either full or of a range");
        return NULL;
    }

    if (json_get(request, "column") && !has_range) {
        error_set(error, ERROR_CONFIG, "a column is named for a range, so the run also needs from or to");
        return NULL;
    }

    json_t *id = active_runs_start(services->active_runs, collection, request, error);
    return method_wrap("run", id);
}

static json_t *start_run(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    /* The parameters have the names that tidemark.run_start() knows. */
    return queue_run(services, json_text(params, "collection"), params, error);
}

static json_t *replay_dead_letters(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *request = json_pack("{sb sO*}", "replay", true, "id", json_get(params, "id"));
    return queue_run(services, json_text(params, "collection"), request, error);
}

static json_t *verify_collection(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    /* The first pass of a verification compares all rows, so it is a complete read. */
    json_t *verification = json_pack("{sO}", "limit", json_get(params, "limit"));
    json_auto_t *request =
        json_pack("{so sb sO*}", "verification", verification, "full", true, "id", json_get(params, "id"));
    return queue_run(services, json_text(params, "collection"), request, error);
}

/* Dead letters are in the target, which only a worker can reach. */
static json_t *list_dead_letters(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    TaskRequest *request = method_make_request(services, params, TASK_DEAD_LETTERS, error);
    if (!request)
        return NULL;

    request->limit = json_int(params, "limit");
    if (request->run->collection->table_globs) {
        const char *first_name = request->run->collection->first_name;
        request->set_tables = store_get_json(services->store, SQL_LIST_SET_TABLES, DB_ARGS(first_name), error);
        if (!request->set_tables) {
            task_request_free(request);
            return NULL;
        }
    }
    method_answer_by_task(services, request, call);
    return NULL;
}

static json_t *retry_run(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    bool allow_shrink = json_flag(params, "allow_shrink");
    json_t *id = active_runs_retry(services->active_runs, json_int(params, "run"), allow_shrink, error);
    return method_wrap("run", id);
}

static json_t *cancel_run(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_t *id = active_runs_cancel(services->active_runs, json_int(params, "run"), error);
    return method_wrap("run", id);
}

static json_t *get_run(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    int64_t id = json_int(params, "run");
    json_t *description = method_get_one(services, SQL_GET_RUN, DB_ARGS(id), params, "run", error);
    if (!description)
        return NULL;

    /* Only the coordinator that drives a run knows its step. Any other answers with what the database has. */
    const Run *run = active_runs_find(services->active_runs, id);
    if (run)
        run_add_progress(run, description);
    return description;
}

static json_t *list_runs(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const Names *collections = json_get(params, "collection"); /* NULL for all */
    int64_t limit = json_int(params, "limit");
    bool is_brief = json_flag(params, "brief");
    json_t *runs = store_get_json(services->store, SQL_LIST_RUNS, DB_ARGS(collections, limit, is_brief), error);
    return method_wrap("runs", runs);
}

/* clang-format off */
#define PARAM_ALLOW_SHRINK {"allow_shrink", SETTING_BOOLEAN, .help = "Lift the shrink guard for this run."}

const RpcMethod RUN_METHODS[] = {
    {"collection.list", "Returns `collections`, the rows of `tidemark.status`.",
     PARAMS({"brief", SETTING_BOOLEAN, .help = "Leave out the tables of table sets."},
            {"table_set", SETTING_TEXT, .help = "Only the tables of this table set."}),
     "{}", list_collections},
    {"worker.list", "Returns `workers`, those that this coordinator hears from.", PARAMS(), "{}", list_workers},
    {"run.start", "Takes the collection's lease and queues a run. Returns its id, `run`.",
     PARAMS(PARAM_COLLECTION,
            {"id", SETTING_TEXT, .help = "Your own name for the run. The same one returns the same run, ended or not."},
            {"full", SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."},
            {"from", SETTING_TEXT, .help = "Read only from this watermark on, and leave the checkpoint alone."},
            {"to", SETTING_TEXT, .help = "Likewise, only up to this one."},
            {"column", SETTING_TEXT, .help = "The column that `from` and `to` are about, in place of the watermark."},
            PARAM_ALLOW_SHRINK),
     "{'collection': 'orders', 'id': 'nightly-2027-01-31'}", start_run},
    {"run.get",
     "Returns a run's `state`, `error`, row counts and progress. For a table set, `tables_covered` says how many "
     "tables it was about, `tables_unchanged` how many needed no read, and `tables` has the counts of the others.",
     PARAMS(PARAM_RUN), "{'run': 1}", get_run},
    {"run.list",
     "Returns `runs`, each as from `run.get`. A table of a set also has the set's runs that have read it.",
     PARAMS({"collection", SETTING_NAMES, .help = "Only the runs of these collections."}, PARAM_LIMIT,
            {"brief", SETTING_BOOLEAN, .help = "Leave out the counts and the findings for each table."}),
     "{'collection': 'orders', 'limit': 5}", list_runs},
    {"run.cancel", "Asks a run to stop. One that has already published succeeds.",
     PARAMS(PARAM_RUN), "{'run': 1}", cancel_run},
    {"run.retry", "Queues a failed or cancelled run again, keeping its finished batches.",
     PARAMS(PARAM_RUN, PARAM_ALLOW_SHRINK), "{'run': 1}", retry_run},
    {"dead_letter.list", "Returns `letters`, each with its `record` as JSON text. A set has those of its tables.",
     PARAMS(PARAM_COLLECTION, PARAM_LIMIT), "{'collection': 'orders'}", list_dead_letters},
    {"dead_letter.replay", "Queues a run that loads the collection's dead letters. Returns its id, `run`.",
     PARAMS(PARAM_COLLECTION, {"id", SETTING_TEXT, .help = "As for `run.start`."}),
     "{'collection': 'orders'}", replay_dead_letters},
    {"collection.verify", "Queues a run that compares the tables with the source. Its `verification` has the outcome.",
     PARAMS(PARAM_COLLECTION, {"id", SETTING_TEXT, .help = "As for `run.start`."},
            {"limit", SETTING_INTEGER, .default_value = "100", .max = 10000,
             .help = "The most keys to list for a table."}),
     "{'collection': 'notes'}", verify_collection},
    {},
};
/* clang-format on */

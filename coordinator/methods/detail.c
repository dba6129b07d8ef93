/* The methods that look closely at collections and runs, as the web console does. */
#include "common/base/redact.h"
#include "coordinator/methods/detail.sql.h"
#include "coordinator/methods/methods.h"

/* Returns a new {table, steps} for a route. Any of its settings may hold a credential, so `steps` names only the kinds
 * of step that the rows go through, in their order. */
static json_t *outline_route(const Route *route)
{
    Names *steps = json_array();
    if (route->match)
        json_array_append_new(steps, json_string("match"));

    list_each (const TransformStage, stage, route->stages) {
        if (stage->condition)
            json_array_append_new(steps, json_string("condition"));
        if (stage->projection)
            json_array_append_new(steps, json_string("projection"));
        if (stage->transformer)
            json_array_append_new(steps, json_string("transformer"));
    }

    json_t *table = json_sprintf("%s.%s", route->schema, route->table);
    return json_pack("{so so}", "table", table, "steps", steps);
}

/* Returns a new {table, key, watermark, into}, which is as much of a collection's settings as may be shown. */
static json_t *outline_collection(const Collection *collection)
{
    /* A collection with `tables` loads nothing itself. Its route is only a pattern for those of its tables. */
    json_t *routes = json_array();
    if (!collection->table_globs) {
        list_each (const Route, route, collection->routes)
            json_array_append_new(routes, outline_route(route));
    }

    const char *source_table = json_text(collection->settings, "table");
    g_autofree char *shown_table = NULL;
    if (source_table)
        shown_table = redact(source_table);

    return json_pack("{ss? sO? sO? so}", "table", shown_table, "key", collection->key, "watermark",
                     collection->watermark, "into", routes);
}

static json_t *get_collection(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const char *name = json_text(params, "collection");
    json_auto_t *status = method_get_one(services, SQL_GET_COLLECTION, DB_ARGS(name), params, "collection", error);
    if (!status)
        return NULL;
    g_autoptr(Collection) collection = method_open_collection(services, params, error);
    if (!collection)
        return NULL;

    json_object_update_new(status, outline_collection(collection));
    return g_steal_pointer(&status);
}

static json_t *list_recent_runs(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const Names *collections = json_get(params, "collection");
    int64_t limit = json_int(params, "limit");
    json_t *runs = store_get_json(services->store, SQL_LIST_RECENT_RUNS, DB_ARGS(collections, limit), error);
    return method_wrap("runs", runs);
}

static json_t *list_batches(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    int64_t run = json_int(params, "run");
    int64_t after_batch = json_int(params, "after");
    const char *since = json_text(params, "since");
    int64_t limit = json_int(params, "limit");
    return method_get_one(services, SQL_LIST_BATCHES, DB_ARGS(run, after_batch, since, limit), params, "run", error);
}

/* clang-format off */
const RpcMethod DETAIL_METHODS[] = {
    {"collection.get",
     "Returns a collection's status, with its connectors, `table`, `key`, `watermark`, `followers` and `into`.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", get_collection},
    {"run.recent", "Returns `runs` by collection, each with only `run`, `state` and `rows_written`.",
     PARAMS({"collection", SETTING_NAMES, .required = true, .help = "The collections' names."},
            {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 100,
             .help = "How many of each, newest first."}),
     "{'collection': ['orders']}", list_recent_runs},
    {"batch.list",
     "Returns `as_of`, and the `batches` that a run has tried. Each has its latest 21 `attempts`, newest first, with "
     "`worker`, times, `error` and an `outcome`: `reading`, `done`, `throttled`, `failed`, `busy` or `interrupted`.",
     PARAMS(PARAM_RUN,
            {"after", SETTING_INTEGER, .default_value = "0", .max = INT32_MAX,
             .help = "Only batches with a higher number."},
            {"since", SETTING_TEXT, .help = "An earlier `as_of`. Only batches that may have changed since."},
            {"limit", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 1000, .help = "How many, in order."}),
     "{'run': 1}", list_batches},
    {},
};
/* clang-format on */

/* The methods that look closely at collections and runs, as the console does. */
#include "common/base/redact.h"
#include "coordinator/methods/detail.sql.h"
#include "coordinator/methods/methods.h"

/* Any setting may hold a credential, so this tells only which steps there are. */
static json_t *outline_route(const json_t *route)
{
    json_t *steps = json_get(route, "match") ? json_pack("[s]", "match") : json_array();
    json_each (stage, json_get(route, "stages"))
        for (const char *const *step = SETTING_CHOICES("condition", "projection", "transformer"); *step; step++)
            if (json_get(stage, *step))
                json_array_append_new(steps, json_string(*step));
    return json_pack("{so so}", "table", json_sprintf("%s.%s", json_text(route, "schema"), json_text(route, "table")),
                     "steps", steps);
}

static json_t *outline_settings(const json_t *settings)
{
    json_t *routes = json_array();
    json_each (route, json_get(settings, "tables") ? NULL : json_get(settings, "into"))
        json_array_append_new(routes, outline_route(route));
    g_autofree char *table = json_text(settings, "table") ? redact(json_text(settings, "table")) : NULL;
    return json_pack("{ss? sO? sO? so}", "table", table, "key", json_get(settings, "key"), "watermark",
                     json_get(settings, "watermark"), "into", routes);
}

static json_t *collection_get(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const char *name = json_text(params, "collection");
    json_auto_t *status = method_get_one(services, SQL_GET_COLLECTION, DB_ARGS(name), params, "collection", error);
    if (!status)
        return NULL;
    json_auto_t *stored =
        method_get_one(services, "SELECT tidemark.collection_describe($1)", DB_ARGS(name), params, "collection", error);
    if (!stored || !store_unseal(services->store, stored, NULL, error))
        return NULL;
    json_object_update_new(status, outline_settings(json_get(stored, "settings")));
    return g_steal_pointer(&status);
}

static json_t *run_recent(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("runs",
                       store_get_json(services->store, SQL_LIST_RECENT_RUNS,
                                      DB_ARGS(json_get(params, "collection"), json_int(params, "limit")), error));
}

static json_t *batch_list(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_get_one(services, SQL_LIST_BATCHES,
                          DB_ARGS(json_int(params, "run"), json_int(params, "after"), json_text(params, "since"),
                                  json_int(params, "limit")),
                          params, "run", error);
}

/* clang-format off */
const RpcMethod DETAIL_METHODS[] = {
    {"collection.get",
     "Returns a collection's status, with its connectors, `table`, `key`, `watermark`, `followers` and `into`.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", collection_get},
    {"run.recent", "Returns `runs` by collection, each with only `run`, `state` and `rows_written`.",
     PARAMS({"collection", SETTING_NAMES, .required = true, .help = "The collections' names."},
            {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 100,
             .help = "How many of each, newest first."}),
     "{'collection': ['orders']}", run_recent},
    {"batch.list",
     "Returns `as_of`, and the `batches` that a run has tried. Each has its latest 21 `attempts`, newest first, with "
     "`worker`, times, `error` and an `outcome`: `reading`, `done`, `throttled`, `failed`, `busy` or `interrupted`.",
     PARAMS({"run", SETTING_INTEGER, .required = true, .help = "The run's id."},
            {"after", SETTING_INTEGER, .default_value = "0", .max = INT32_MAX, .help = "Only batches with a higher number."},
            {"since", SETTING_TEXT, .help = "An earlier `as_of`. Only batches that may have changed since."},
            {"limit", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 1000, .help = "How many, in order."}),
     "{'run': 1}", batch_list},
    {},
};
/* clang-format on */

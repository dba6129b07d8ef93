/* The methods that read and write a source live. Their answers are streams. */
#include "common/base/error.h"
#include "common/base/json.h"
#include "coordinator/methods/methods.h"

#include <string.h>

/* Takes over `more`, which is added to the order. */
static json_t *open_stream(Services *services, const json_t *params, const char *kind, json_t *more, RpcCall *call,
                           GError **error)
{
    json_auto_t *owned = more;
    json_t *order = method_order_for(services, params, kind, error);
    if (!order)
        return NULL;
    json_object_del(order, "installation"); /* so that it is taken for no run */
    json_object_update(order, owned);
    streams_open(services->streams, services->errands, order,
                 (int)json_int(json_get(json_get(order, "collection"), "settings"), "timeout"), call);
    return NULL;
}

static json_t *query(Services *services, const json_t *params, const char *flag, RpcCall *call, GError **error)
{
    json_t *asked = json_copy((json_t *)params);
    json_object_del(asked, "config");
    json_object_set_new(asked, flag, json_true());
    if (g_strcmp0(flag, "is_count") == 0)
        json_object_set_new(asked, "count", json_true());
    return open_stream(services, params, "query", json_pack("{so}", "params", asked), call, error);
}

static json_t *query_rows(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return query(services, params, NULL, call, error);
}

static json_t *query_count(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return query(services, params, "is_count", call, error);
}

static json_t *query_exists(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return query(services, params, "exists", call, error);
}

static json_t *query_plan(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return query(services, params, "plans", call, error);
}

static json_t *row_write(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    g_autofree char *random = g_uuid_string_random();
    const char *id = json_text(params, "id") ?: random;
    if (!g_regex_match_simple("^[!-~]{1,200}\\z", id, 0, 0)) {
        error_set(error, ERROR_CONFIG, "the id must be up to 200 characters of ASCII, with no space");
        return NULL;
    }
    return open_stream(services, params, "write_live",
                       json_pack("{ss sO ss}", "verb", json_flag(params, "remove") ? "remove" : "write", "rows",
                                 json_get(params, "rows"), "id", id),
                       call, error);
}

static json_t *row_remove_all(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    if (json_equal(json_get(params, "confirm"), json_get(params, "collection")))
        return open_stream(services, params, "write_live", json_pack("{ss}", "verb", "remove_all"), call, error);
    error_set(error, ERROR_CONFIG, "confirm must be the collection's name");
    return NULL;
}

/* clang-format off */
static const Setting CONDITION[] = {
    {"field", SETTING_TEXT, .required = true, .help = "A field."},
    {"op", SETTING_TEXT, .default_value = "=", .help = "How it is compared.",
     .choices = SETTING_CHOICES("=", "!=", "<", "<=", ">", ">=", "is null", "is not null")},
    {"value", SETTING_ANY, .help = "With what. Give a decimal as a string."},
    {},
};

#define ASKED PARAM_COLLECTION, \
    {"where", SETTING_LIST, .members = CONDITION, .help = "Conditions, all of which must hold."}, \
    {"explain", SETTING_BOOLEAN, .help = "Read nothing, and return which steps the `source` and `tidemark` take."}, \
    {"pushdown", SETTING_BOOLEAN, .default_value = "true", .help = "Let the source take those that it can."}
#define ORDERED {"order", SETTING_NAMES, .help = "Fields to sort by, with a minus in front for descending."}, \
    {"limit", SETTING_INTEGER, .min = 1, .help = "The most rows."}

const RpcMethod LIVE_METHODS[] = {
    {"query.fetch", "Streams rows from the source, and then returns how many, as `rows`.",
     PARAMS(ASKED, {"select", SETTING_NAMES, .help = "The fields. By default, all."}, ORDERED,
            {"typed", SETTING_BOOLEAN, .help = "Send the columns first, even if all rows must be read to tell them."},
            {"batch", SETTING_TEXT, .help = "Only this one, from `query.plan`."}, PARAM_CONFIG),
     "{'collection': 'orders', 'where': [{'field': 'id', 'op': '<', 'value': 10}], 'limit': 5}", query_rows},
    {"query.count", "Returns `count`.", PARAMS(ASKED, PARAM_CONFIG), "{'collection': 'orders'}", query_count},
    {"query.exists", "Returns `exists`.", PARAMS(ASKED, PARAM_CONFIG), "{'collection': 'orders'}", query_exists},
    {"query.evaluate", "Streams a row for each group, with `count`, `sum_FIELD` and so on.",
     PARAMS(ASKED, {"group", SETTING_NAMES, .help = "The fields to group by."},
            {"count", SETTING_BOOLEAN, .help = "Count the rows."},
            {"sum", SETTING_NAMES, .help = "Fields to add up."},
            {"min", SETTING_NAMES, .help = "Fields whose lowest value is wanted."},
            {"max", SETTING_NAMES, .help = "Fields whose highest value is."}, ORDERED, PARAM_CONFIG),
     "{'collection': 'orders', 'count': true, 'max': 'id'}", query_rows},
    {"query.plan", "Returns `batches`, which can be fetched side by side.",
     PARAMS(PARAM_COLLECTION, PARAM_CONFIG), "{'collection': 'orders'}", query_plan},
    {"row.write",
     "Writes rows to the collection's source. Returns `written`, and `refused` with each `row` and `reason`.",
     PARAMS(PARAM_COLLECTION, {"rows", SETTING_WORDS, .required = true, .help = "JSON objects, each as a string."},
            {"remove", SETTING_BOOLEAN, .help = "Remove the rows with their keys instead."},
            {"id", SETTING_TEXT, .help = "What their idempotency keys begin with. Give the same one to try again."},
            PARAM_CONFIG),
     "{'collection': 'notes', 'rows': ['{\\'id\\': 1}']}", row_write},
    {"row.remove_all", "Removes every row from the collection's source.",
     PARAMS(PARAM_COLLECTION, {"confirm", SETTING_TEXT, .required = true, .help = "Its name again."}, PARAM_CONFIG),
     "{'collection': 'notes', 'confirm': 'notes'}", row_remove_all},
    {},
};
/* clang-format on */

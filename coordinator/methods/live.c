/* The methods that read and write a source live, with no run. Each is answered as a stream; see dispatch/streams.h. */
#include "coordinator/methods/methods.h"

/* Queues a task whose lines and result are streamed to the caller, and takes over `request`. */
static void answer_by_stream(Services *services, TaskRequest *request, RpcCall *call)
{
    method_isolate_from_runs(request);
    int timeout_ms = (int)request->run->collection->timeout_ms;
    streams_open(services->streams, services->one_off_tasks, request, timeout_ms, call);
}

/* What the methods query.* ask for. They are all one kind of task. */
typedef enum { WANTS_ROWS, WANTS_COUNT, WANTS_EXISTENCE, WANTS_BATCHES } QueryWish;

/* Returns the parameters as the worker takes them, which have flags that tell the methods apart. */
static json_t *make_query_params(const json_t *params, QueryWish wish)
{
    json_t *query = json_copy((json_t *)params);
    json_object_del(query, "config"); /* the request's context has all of it that the worker needs */

    switch (wish) {
    case WANTS_ROWS:
        break;
    case WANTS_COUNT:
        /* `count` is the measure that query.evaluate has too. `is_count` makes it the result, in place of a row. */
        json_object_set_new(query, "is_count", json_true());
        json_object_set_new(query, "count", json_true());
        break;
    case WANTS_EXISTENCE:
        json_object_set_new(query, "exists", json_true());
        break;
    case WANTS_BATCHES:
        json_object_set_new(query, "plans", json_true());
        break;
    }
    return query;
}

/* Always returns NULL, as a method does that has either failed or left its answer for later. */
static json_t *start_query(Services *services, const json_t *params, QueryWish wish, RpcCall *call, GError **error)
{
    TaskRequest *request = method_make_request(services, params, TASK_QUERY, error);
    if (!request)
        return NULL;

    request->live.params = make_query_params(params, wish);
    answer_by_stream(services, request, call);
    return NULL;
}

static json_t *query_rows(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return start_query(services, params, WANTS_ROWS, call, error);
}

static json_t *query_count(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return start_query(services, params, WANTS_COUNT, call, error);
}

static json_t *query_exists(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return start_query(services, params, WANTS_EXISTENCE, call, error);
}

static json_t *query_batches(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return start_query(services, params, WANTS_BATCHES, call, error);
}

/* Returns the array `rows` as one string, in which each row is followed by a NUL. No string of a request has one. */
static json_t *pack_rows(const json_t *rows)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    json_each (row, rows)
        g_string_append_len(packed, json_string_value(row), (gssize)json_string_length(row) + 1);
    return json_stringn_nocheck(packed->str, packed->len);
}

static json_t *write_rows(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    /* The rows' idempotency keys begin with the id, and may have to go in an HTTP header. */
    const char *id = json_text(params, "id");
    if (id && !g_regex_match_simple("^[!-~]{1,200}\\z", id, 0, 0)) {
        error_set(error, ERROR_CONFIG, "the id must be up to 200 characters of ASCII, with no space");
        return NULL;
    }

    TaskRequest *request = method_make_request(services, params, TASK_WRITE_LIVE, error);
    if (!request)
        return NULL;

    request->live_write.verb = json_flag(params, "remove") ? LIVE_REMOVE : LIVE_WRITE;
    request->live_write.rows = pack_rows(json_get(params, "rows"));
    request->live_write.is_partial = json_flag(params, "partial");
    request->live_write.id = id ? g_strdup(id) : g_uuid_string_random();
    answer_by_stream(services, request, call);
    return NULL;
}

static json_t *remove_all_rows(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    if (!json_text_is(params, "confirm", json_text(params, "collection"))) {
        error_set(error, ERROR_CONFIG, "confirm must be the collection's name");
        return NULL;
    }

    TaskRequest *request = method_make_request(services, params, TASK_WRITE_LIVE, error);
    if (!request)
        return NULL;

    request->live_write.verb = LIVE_REMOVE_ALL;
    answer_by_stream(services, request, call);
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

#define PARAM_QUERY PARAM_COLLECTION, \
    {"where", SETTING_LIST, .members = CONDITION, .help = "Conditions, all of which must hold."}, \
    {"explain", SETTING_BOOLEAN, .help = "Read nothing, and return which steps the `source` and `tidemark` take."}, \
    {"pushdown", SETTING_BOOLEAN, .default_value = "true", .help = "Let the source take those that it can."}
#define PARAM_ORDER_AND_LIMIT \
    {"order", SETTING_NAMES, .help = "Fields to sort by, with a minus in front for descending."}, \
    {"limit", SETTING_INTEGER, .min = 1, .help = "The most rows."}

const RpcMethod LIVE_METHODS[] = {
    {"query.fetch", "Streams rows from the source, and then returns how many, as `rows`.",
     PARAMS(PARAM_QUERY, {"select", SETTING_NAMES, .help = "The fields. By default, all."},
            PARAM_ORDER_AND_LIMIT,
            {"typed", SETTING_BOOLEAN, .help = "Send the columns first, even if all rows must be read to tell them."},
            {"batch", SETTING_TEXT, .help = "Only this one, from `query.plan`."}, PARAM_CONFIG),
     "{'collection': 'orders', 'where': [{'field': 'id', 'op': '<', 'value': 10}], 'limit': 5}", query_rows},
    {"query.count", "Returns `count`.",
     PARAMS(PARAM_QUERY, PARAM_CONFIG), "{'collection': 'orders'}", query_count},
    {"query.exists", "Returns `exists`.",
     PARAMS(PARAM_QUERY, PARAM_CONFIG), "{'collection': 'orders'}", query_exists},
    {"query.evaluate", "Streams a row for each group, with `count`, `sum_FIELD` and so on.",
     PARAMS(PARAM_QUERY, {"group", SETTING_NAMES, .help = "The fields to group by."},
            {"count", SETTING_BOOLEAN, .help = "Count the rows."},
            {"sum", SETTING_NAMES, .help = "Fields to add up."},
            {"min", SETTING_NAMES, .help = "Fields whose lowest value is wanted."},
            {"max", SETTING_NAMES, .help = "Fields whose highest value is."},
            PARAM_ORDER_AND_LIMIT, PARAM_CONFIG),
     "{'collection': 'orders', 'count': true, 'max': 'id'}", query_rows},
    {"query.plan", "Returns `batches`, which can be fetched side by side.",
     PARAMS(PARAM_COLLECTION, PARAM_CONFIG), "{'collection': 'orders'}", query_batches},
    {"row.write",
     "Writes rows to the collection's source. Returns `written`, and `refused` with each `row` and `reason`. If the "
     "source names the rows, `assigned` has each `row` with its `id` and `version`.",
     PARAMS(PARAM_COLLECTION, {"rows", SETTING_WORDS, .required = true, .help = "JSON objects, each as a string."},
            {"remove", SETTING_BOOLEAN, .help = "Remove the rows with their keys instead."},
            {"partial", SETTING_BOOLEAN,
             .help = "If the source fails, return what was done before that, and `failed` with the first `row` that was "
                     "not done and the `error`."},
            {"id", SETTING_TEXT, .help = "What their idempotency keys begin with. Give the same one to try again."},
            PARAM_CONFIG),
     "{'collection': 'notes', 'rows': ['{\\'id\\': 1}']}", write_rows},
    {"row.remove_all", "Removes every row from the collection's source.",
     PARAMS(PARAM_COLLECTION, {"confirm", SETTING_TEXT, .required = true, .help = "Its name again."}, PARAM_CONFIG),
     "{'collection': 'notes', 'confirm': 'notes'}", remove_all_rows},
    {},
};
/* clang-format on */

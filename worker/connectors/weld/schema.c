#include "worker/connectors/weld/schema.h"

/* By Avro's logicalType, or else its type. Any other is inferred. */
static const struct {
    const char *name, *type;
    bool empty_is_null;
} TYPES[] = {
    {"string", "text"},
    {"stringify-string", "text"},
    {"null-empty-string", "text", true},
    {"int", "bigint"},
    {"long", "bigint"},
    {"string-int", "bigint", true},
    {"float", "numeric"},
    {"double", "numeric"},
    {"string-double", "numeric", true},
    {"boolean", "boolean"},
    {"datetime", "timestamp with time zone", true},
    {"timestamp-millis", "timestamp with time zone", true},
    {"array", "jsonb"},
    {"object", "jsonb"},
    {"map", "jsonb"},
    {"record", "jsonb"},
};

static JsonStream *open_schema(void *found)
{
    static char *const WHOLE[] = {NULL};
    JsonStream *stream = json_stream_new(NULL, NULL);
    json_stream_watch(stream, WHOLE, found);
    return stream;
}

json_t *weld_fetch_tables(Api *api, GError **error)
{
    g_autofree char *base = api_base(api, error);
    g_auto(GStrv) parts = g_strsplit(base, "?", 2);
    g_autofree char *url = g_strconcat(parts[0], g_str_has_suffix(parts[0], "/") ? "" : "/", "schema",
                                       parts[1] ? "?" : NULL, parts[1], NULL);
    g_auto(JsonValue) body = {.wants_json = true};
    if (!api_call(api, &(HttpCall){.url = url}, &(ApiReader){open_schema, &body}, error))
        return NULL;
    json_auto_t *root = json_loads(body.json ?: "", 0, NULL);
    json_t *tables = json_get(root, "schema") ?: json_get(root, "tables");
    if (json_is_object(tables))
        return json_incref(tables);
    error_set(error, ERROR_PERMANENT, "the answer has no map of tables under \"schema\" or \"tables\"");
    http_explain(api_http(api), true, error);
    return NULL;
}

static int find_type(const char *name)
{
    for (int i = 0; name && i < (int)G_N_ELEMENTS(TYPES); i++)
        if (strcmp(TYPES[i].name, name) == 0)
            return i;
    return -1;
}

/* A name, an Avro type with perhaps a logicalType, or a union, which has a type if all but its nulls agree. */
static int resolve_type(const json_t *type)
{
    if (json_is_object(type)) {
        int logical = find_type(json_text(type, "logicalType"));
        return logical >= 0 || json_get(type, "logicalType") ? logical : resolve_type(json_get(type, "type"));
    }
    int found = find_type(json_string_value(type));
    bool is_first = true;
    json_each (member, type) {
        if (json_is_null(member) || g_strcmp0(json_string_value(member), "null") == 0)
            continue;
        int own = resolve_type(member);
        if (own < 0 || (!is_first && strcmp(TYPES[own].type, TYPES[found].type) != 0))
            return -1;
        found = is_first || TYPES[own].empty_is_null ? own : found;
        is_first = false;
    }
    return found;
}

static void declare(const char *name, const json_t *field, Plan *plan)
{
    int type = resolve_type(field);
    g_autofree char *fallback = json_get(field, "default") ? json_format(json_get(field, "default")) : NULL;
    if (name && (type >= 0 || fallback))
        json_array_append_new(plan_stream(plan)->declared,
                              json_pack("{ss ss* ss* sb sb}", "name", name, "type", type < 0 ? NULL : TYPES[type].type,
                                        "default", fallback, "empty_is_null", type >= 0 && TYPES[type].empty_is_null,
                                        "epoch_millis", type >= 0 && g_str_has_prefix(TYPES[type].type, "timestamp")));
}

void weld_describe_table(const json_t *table, Plan *plan)
{
    json_t *key = json_get(table, "primary_key");
    json_auto_t *names = json_is_array(key) ? json_incref(key) : json_pack("[O*]", key);
    json_each (name, names)
        if (json_string_length(name))
            json_array_append(plan_stream(plan)->key, name);
    json_each (field, json_get(table, "fields"))
        declare(json_text(field, "name"), field, plan);
    json_each_member (name, field, json_get(table, "fields"))
        declare(name, field, plan);
}

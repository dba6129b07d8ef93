#include "worker/query/query.h"

#include <string.h>

#include "common/config/setting.h"

/* These tables also spell each part of a query for the connector protocol. */
static const Member COLUMN_MEMBERS[] = {
    {"name", MEMBER_TEXT(QueryColumn, name)},
    {"field", MEMBER_TEXT(QueryColumn, field)},
    {},
};
static const Codec COLUMN_CODEC = {"a query's column", sizeof(QueryColumn), COLUMN_MEMBERS};

static const Member CONDITION_MEMBERS[] = {
    {"field", MEMBER_TEXT(QueryCondition, field)},
    {"op", MEMBER_TEXT(QueryCondition, comparison)},
    {"value", MEMBER_TEXT(QueryCondition, value)},
    {NULL, MEMBER_TEXT(QueryCondition, phrase)},
    {},
};
static const Codec CONDITION_CODEC = {"a query's condition", sizeof(QueryCondition), CONDITION_MEMBERS};

static const Member MEASURE_MEMBERS[] = {
    {"name", MEMBER_TEXT(QueryMeasure, name)},
    {"function", MEMBER_TEXT(QueryMeasure, function)},
    {"field", MEMBER_TEXT(QueryMeasure, field)},
    {},
};
static const Codec MEASURE_CODEC = {"a query's measure", sizeof(QueryMeasure), MEASURE_MEMBERS};

static const Member ORDER_MEMBERS[] = {
    {"name", MEMBER_TEXT(QueryOrder, name)},
    {"field", MEMBER_TEXT(QueryOrder, field)},
    {"descending", MEMBER_FLAG(QueryOrder, is_descending), .is_required = true},
    {},
};
static const Codec ORDER_CODEC = {"a query's order", sizeof(QueryOrder), ORDER_MEMBERS};

static const Member QUERY_MEMBERS[] = {
    {NULL, MEMBER_LIST(Query, select, COLUMN_CODEC)},
    {NULL, MEMBER_LIST(Query, where, CONDITION_CODEC)},
    {NULL, MEMBER_LIST(Query, group, COLUMN_CODEC)},
    {NULL, MEMBER_LIST(Query, measures, MEASURE_CODEC)},
    {NULL, MEMBER_LIST(Query, order, ORDER_CODEC)},
    {NULL, MEMBER_NAMES(Query, named_fields), .is_never_null = true},
    {NULL, MEMBER_OBJECT(Query, declared_types), .is_never_null = true},
    {},
};
static const Codec QUERY_CODEC = {"a query", sizeof(Query), QUERY_MEMBERS};

typedef struct {
    const json_t *params;
    const json_t *live_fields; /* {name: {field, type}}; or NULL, if clients use the source's own names */
    Query *query;
} Parser;

/* Adds an empty struct of the codec's type to a list, and returns it. */
static void *add_new(GPtrArray *list, const Codec *codec)
{
    void *added = codec_new(codec);
    g_ptr_array_add(list, added);
    return added;
}

/* Returns a new list of the names in `live.fields`. */
static Names *list_live_names(const Parser *parser)
{
    Names *names = json_array();
    json_each_member (name, described, parser->live_fields)
        json_array_append_new(names, json_string(name));
    return names;
}

/* Returns the source's field for a client's name, newly allocated, and adds it to Query.named_fields. */
static char *resolve_name(const Parser *parser, const char *name, GError **error)
{
    const char *field = name;
    if (parser->live_fields)
        field = json_text(json_get(parser->live_fields, name), "field");

    if (!field) {
        json_auto_t *known = list_live_names(parser);
        g_autofree char *hint = suggest_known_name(name, known);
        error_set(error, ERROR_CONFIG, "there is no field \"%s\". %s", name, hint);
        return NULL;
    }

    if (!json_has_text(parser->query->named_fields, field))
        json_array_append_new(parser->query->named_fields, json_string(field));
    return g_strdup(field);
}

/* Adds a QueryColumn to `columns` for each of `names`. */
static bool parse_columns(const Parser *parser, const Names *names, GPtrArray *columns, GError **error)
{
    json_each (name, names) {
        QueryColumn *column = add_new(columns, &COLUMN_CODEC);
        column->name = g_strdup(json_string_value(name));
        column->field = resolve_name(parser, column->name, error);
        if (!column->field)
            return false;
    }
    return true;
}

static bool parse_condition(const Parser *parser, const json_t *given, GError **error)
{
    QueryCondition *condition = add_new(parser->query->where, &CONDITION_CODEC);
    condition->comparison = g_strdup(json_text(given, "op"));
    condition->value = json_scalar_text(json_get(given, "value"));

    /* A JSON number with a fraction has been through a double, and may no longer be what the client wrote. */
    bool needs_value = !g_str_has_prefix(condition->comparison, "is ");
    bool has_value = condition->value != NULL;
    if (needs_value != has_value || json_is_real(json_get(given, "value")))
        return fail(error, ERROR_CONFIG,
                    "a condition needs a value, unless it is about null, and a decimal must be a string");

    const char *name = json_text(given, "field");
    condition->phrase = g_strjoin(" ", "where", name, condition->comparison, condition->value, NULL);
    condition->field = resolve_name(parser, name, error);
    return condition->field != NULL;
}

/* Parses the parameters `count`, `sum`, `min`, `max` and `group`. */
static bool parse_grouping(const Parser *parser, GError **error)
{
    static const char *const FUNCTIONS[] = {"sum", "min", "max"};
    Query *query = parser->query;

    if (json_flag(parser->params, "count")) {
        QueryMeasure *measure = add_new(query->measures, &MEASURE_CODEC);
        measure->name = g_strdup("count");
        measure->function = g_strdup("count");
    }

    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++) {
        json_each (name, json_get(parser->params, FUNCTIONS[i])) {
            QueryMeasure *measure = add_new(query->measures, &MEASURE_CODEC);
            measure->name = g_strdup_printf("%s_%s", FUNCTIONS[i], json_string_value(name));
            measure->function = g_strdup(FUNCTIONS[i]);
            measure->field = resolve_name(parser, json_string_value(name), error);
            if (!measure->field)
                return false;
        }
    }

    const Names *group = json_get(parser->params, "group");
    query->is_grouped = group || query->measures->len > 0;
    return parse_columns(parser, group, query->group, error);
}

/* Whether the result of a grouped query has a column of this name. */
static bool has_grouped_column(const Query *query, const char *name)
{
    list_each (const QueryColumn, column, query->group)
        if (strcmp(column->name, name) == 0)
            return true;
    list_each (const QueryMeasure, measure, query->measures)
        if (strcmp(measure->name, name) == 0)
            return true;
    return false;
}

/* Parses one entry of the parameter `order`, which is a name, with a minus sign in front for descending. */
static bool parse_order(const Parser *parser, const char *given, GError **error)
{
    Query *query = parser->query;
    QueryOrder *order = add_new(query->order, &ORDER_CODEC);
    order->is_descending = given[0] == '-';
    order->name = g_strdup(order->is_descending ? given + 1 : given);

    if (!query->is_grouped) {
        order->field = resolve_name(parser, order->name, error);
        return order->field != NULL;
    }

    if (!has_grouped_column(query, order->name))
        return fail(error, ERROR_CONFIG, "the order names \"%s\", which is no column of the result", order->name);
    order->field = g_strdup(order->name);
    return true;
}

/* Parses the parameter `select`. Without it, a client gets the fields of `live.fields`, or else all of them. */
static bool parse_select(const Parser *parser, GError **error)
{
    Query *query = parser->query;
    if (query->is_grouped || query->only_exists)
        return true;

    json_auto_t *live_names = list_live_names(parser);
    const Names *names = json_get(parser->params, "select") ?: live_names;
    query->wants_all_fields = json_array_size(names) == 0;
    return parse_columns(parser, names, query->select, error);
}

/* Notes the type that a declaration gives a field, if it gives one. */
static void note_declared_type(Query *query, const char *field, const json_t *declaration)
{
    json_t *type = json_get(declaration, "type");
    if (type)
        json_object_set(query->declared_types, field, type);
}

Query *query_parse(const json_t *params, const json_t *settings, const json_t *live_fields, GError **error)
{
    g_autoptr(Query) query = codec_new(&QUERY_CODEC);
    query->allows_pushdown = !json_is_false(json_get(params, "pushdown"));
    query->only_exists = json_flag(params, "exists");
    query->has_limit = query->only_exists || json_get(params, "limit");
    query->limit = query->only_exists ? 1 : json_int(params, "limit");

    /* A type in `live.fields` goes before one in `columns`. */
    json_each_member (field, declaration, json_get(settings, "columns"))
        note_declared_type(query, field, declaration);
    json_each_member (name, declaration, live_fields)
        note_declared_type(query, json_text(declaration, "field"), declaration);

    Parser parser = {.params = params, .live_fields = live_fields, .query = query};
    json_each (condition, json_get(params, "where"))
        if (!parse_condition(&parser, condition, error))
            return NULL;
    if (!parse_grouping(&parser, error))
        return NULL;
    json_each (order, json_get(params, "order"))
        if (!parse_order(&parser, json_string_value(order), error))
            return NULL;
    if (!parse_select(&parser, error))
        return NULL;
    return g_steal_pointer(&query);
}

void query_free(Query *query)
{
    codec_free(&QUERY_CODEC, query);
}

/* Whether all that the query wants is the number of rows. */
static bool only_counts(const Query *query)
{
    if (query->measures->len != 1 || query->group->len > 0)
        return false;

    const QueryMeasure *measure = query->measures->pdata[0];
    return strcmp(measure->function, "count") == 0;
}

Capability query_needed_capability(const Query *query)
{
    if (query->only_exists || only_counts(query))
        return CAN_COUNT;
    if (query->is_grouped)
        return CAN_EVALUATE;
    return 0;
}

json_t *query_describe(const Query *query, bool with_order)
{
    json_t *described = json_object();
    json_object_set_new(described, "where", codec_encode_list(&CONDITION_CODEC, query->where));
    json_object_set_new(described, "group", codec_encode_list(&COLUMN_CODEC, query->group));
    json_object_set_new(described, "measures", codec_encode_list(&MEASURE_CODEC, query->measures));
    if (!query->wants_all_fields)
        json_object_set(described, "fields", query->named_fields);

    if (with_order && query->order->len > 0)
        json_object_set_new(described, "order", codec_encode_list(&ORDER_CODEC, query->order));
    if (with_order && query->has_limit)
        json_object_set_new(described, "limit", json_integer(query->limit));
    return described;
}

Names *query_list_steps(const Query *query)
{
    Names *steps = json_array();
    list_each (const QueryCondition, condition, query->where)
        json_array_append_new(steps, json_string(condition->phrase));

    if (query->select->len > 0 || query->only_exists)
        json_array_append_new(steps, json_string("select"));
    if (query->group->len > 0)
        json_array_append_new(steps, json_string("group"));
    if (query->is_grouped)
        json_array_append_new(steps, json_string("measures"));
    if (query->order->len > 0)
        json_array_append_new(steps, json_string("order"));
    if (query->has_limit)
        json_array_append_new(steps, json_string("limit"));
    return steps;
}

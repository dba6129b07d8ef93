#include "worker/query/query.h"

#include "common/base/error.h"
#include "common/config/setting.h"

#include <string.h>

typedef struct {
    const json_t *params, *fields;
    json_t *query, *named;
} Parser;

static const char *find_field(const Parser *parser, const char *name, GError **error)
{
    const char *field = parser->fields ? json_text(json_get(parser->fields, name), "field") : name;
    if (field && !json_has_text(parser->named, field))
        json_array_append_new(parser->named, json_string(field));
    if (field)
        return field;
    json_auto_t *known = json_array();
    json_each_member (other, described, parser->fields)
        json_array_append_new(known, json_string(other));
    g_autofree char *hint = settings_suggest(name, known);
    error_set(error, ERROR_CONFIG, "there is no field \"%s\". %s", name, hint);
    return NULL;
}

/* Takes over `entry`, and passes on a NULL as failure. */
static bool append(const Parser *parser, const char *part, json_t *entry)
{
    json_object_update_missing_new(parser->query, json_pack("{s[]}", part));
    return json_array_append_new(json_get(parser->query, part), entry) == 0;
}

static bool parse_names(const Parser *parser, const char *part, const json_t *names, GError **error)
{
    json_each (name, names)
        if (!append(parser, part,
                    json_pack("{sO ss}", "name", name, "field", find_field(parser, json_string_value(name), error))))
            return false;
    return true;
}

static bool parse_where(const Parser *parser, GError **error)
{
    json_each (given, json_get(parser->params, "where")) {
        const char *op = json_text(given, "op");
        g_autofree char *value = json_scalar_text(json_get(given, "value"));
        if ((value == NULL) != g_str_has_prefix(op, "is") || json_is_real(json_get(given, "value")))
            return fail(error, ERROR_CONFIG,
                        "a condition needs a value, unless it is about null, and a decimal must be a string");
        if (!append(parser, "where",
                    json_pack(
                        "{ss ss ss* so}", "field", find_field(parser, json_text(given, "field"), error), "op", op,
                        "value", value, "phrase",
                        json_sprintf("where %s %s%s%s", json_text(given, "field"), op, value ? " " : "", value ?: ""))))
            return false;
    }
    return true;
}

static bool parse_measures(const Parser *parser, GError **error)
{
    if (json_flag(parser->params, "count"))
        append(parser, "measures", json_pack("{ss ss}", "name", "count", "function", "count"));
    for (const char *const *function = SETTING_CHOICES("sum", "min", "max"); *function; function++)
        json_each (name, json_get(parser->params, *function))
            if (!append(parser, "measures",
                        json_pack("{so ss ss}", "name", json_sprintf("%s_%s", *function, json_string_value(name)),
                                  "function", *function, "field", find_field(parser, json_string_value(name), error))))
                return false;
    if (json_get(parser->params, "group"))
        json_object_update_missing_new(parser->query, json_pack("{s[]}", "measures"));
    return parse_names(parser, "group", json_get(parser->params, "group"), error);
}

static bool parse_order(const Parser *parser, GError **error)
{
    json_auto_t *results = json_copy(json_get(parser->params, "group")) ?: json_array();
    json_each (measure, json_get(parser->query, "measures"))
        json_array_append(results, json_get(measure, "name"));
    bool is_grouped = json_get(parser->query, "measures") != NULL;
    json_each (given, json_get(parser->params, "order")) {
        bool descends = *json_string_value(given) == '-';
        const char *name = json_string_value(given) + descends;
        if (is_grouped && !json_has_text(results, name))
            return fail(error, ERROR_CONFIG, "the order names \"%s\", which is no column of the result", name);
        if (!append(parser, "order",
                    json_pack("{ss ss sb}", "name", name, "field", is_grouped ? name : find_field(parser, name, error),
                              "descending", descends)))
            return false;
    }
    return true;
}

json_t *query_parse(const json_t *params, const json_t *settings, const json_t *fields, GError **error)
{
    json_auto_t *query = json_pack("{s{} sO* sb sb}", "types", "limit", json_get(params, "limit"), "pushdown",
                                   !json_is_false(json_get(params, "pushdown")), "exists", json_flag(params, "exists"));
    json_auto_t *named = json_array();
    json_auto_t *all = fields ? json_array() : NULL;
    json_each_member (field, column, json_get(settings, "columns"))
        json_object_set(json_get(query, "types"), field, json_get(column, "type"));
    json_each_member (name, described, fields) {
        json_array_append_new(all, json_string(name));
        json_object_set(json_get(query, "types"), json_text(described, "field"), json_get(described, "type"));
    }
    Parser parser = {params, fields, query, named};
    if (json_flag(params, "exists"))
        json_object_update_new(query, json_pack("{s[] si}", "select", "limit", 1));
    if (!parse_where(&parser, error) || !parse_measures(&parser, error) || !parse_order(&parser, error) ||
        (!json_get(query, "measures") && !json_flag(params, "exists") &&
         !parse_names(&parser, "select", json_get(params, "select") ?: all, error)))
        return NULL;
    json_object_set(query, "named", named);
    json_object_set(query, "fields", json_get(query, "select") || json_get(query, "measures") ? named : NULL);
    return g_steal_pointer(&query);
}

const char *query_find_hook(const json_t *query)
{
    const json_t *measures = json_get(query, "measures");
    bool only_counts = json_array_size(measures) == 1 &&
                       json_text_is(json_array_get(measures, 0), "function", "count") && !json_get(query, "group");
    return only_counts || json_flag(query, "exists") ? "count" : measures ? "evaluate" : NULL;
}

json_t *query_describe(const json_t *query, bool with_order)
{
    json_t *described = json_pack("{s[] s[] s[]}", "where", "group", "measures");
    for (const char *const *part =
             SETTING_CHOICES("where", "group", "measures", "fields", with_order ? "order" : NULL, "limit");
         *part; part++)
        json_object_set_new(described, *part, json_deep_copy(json_get(query, *part)));
    json_each (condition, json_get(described, "where"))
        json_object_del(condition, "phrase");
    return described;
}

json_t *query_list_steps(const json_t *query)
{
    json_t *steps = json_array();
    json_each (condition, json_get(query, "where"))
        json_array_append(steps, json_get(condition, "phrase"));
    for (const char *const *part = SETTING_CHOICES("select", "group", "measures", "order", "limit"); *part; part++)
        if (json_get(query, *part))
            json_array_append_new(steps, json_string(*part));
    return steps;
}

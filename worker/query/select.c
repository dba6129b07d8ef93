#include "worker/query/select.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/watermark.h"
#include "common/db/sql.h"
#include "worker/query/select.sql.h"

#include <string.h>

char *select_cast(const char *text, const char *type)
{
    g_autoptr(GRegex) modifier = g_regex_new("(^char(acter)?\\s*)?\\(.*\\)", G_REGEX_CASELESS, 0, NULL);
    g_autofree char *base = g_regex_replace_literal(modifier, type, -1, 0, "", 0, NULL);
    return sql_template(strcmp(base, type) != 0 ? SQL_CAST_EXACTLY : "{{text}}::{{type}}", "text", text, "type", type,
                        "base", *base ? base : "bpchar");
}

json_t *select_describe_typed(const json_t *query, const json_t *planned)
{
    json_t *columns = json_object();
    json_each (column, planned) {
        const char *type = NULL, *declared = json_text(json_get(query, "types"), json_text(column, "name"));
        json_each (candidate, json_get(column, "types"))
            if (!type && strcspn(json_string_value(candidate), ".") >= strcspn(json_string_value(candidate), "("))
                type = json_string_value(candidate);
        g_autofree char *name = sql_quote_ident(json_text(column, "name"));
        g_autofree char *own = g_strconcat(name, "::", declared ? "text" : type, NULL);
        g_autofree char *cast = declared ? select_cast(own, declared) : NULL;
        json_object_set_new(columns, json_text(column, "name"),
                            json_pack("{ss ss ss}", "sql", cast ?: own, "type", declared ?: type, "stored", type));
    }
    return columns;
}

bool select_check(Db *db, const Selection *selection, GError **error)
{
    json_auto_t *known = json_array();
    json_each_member (field, column, selection->columns)
        json_array_append_new(known, json_string(field));
    json_each (field, json_get(selection->query, "named")) {
        g_autofree char *hint = json_get(selection->columns, json_string_value(field))
                                    ? NULL
                                    : settings_suggest(json_string_value(field), known);
        if (hint)
            return fail(error, ERROR_CONFIG, "there is no field \"%s\". %s", json_string_value(field), hint);
    }
    json_each_member (field, type, json_get(selection->query, "types"))
        if (!db_exec(db, "SELECT $1::regtype", DB_ARGS(json_string_value(type)), error))
            return fail_while(error, "looking up the type of %s", field);
    return true;
}

static const json_t *column_of(const Selection *selection, const json_t *part)
{
    return json_get(selection->columns, json_text(part, "field"));
}

static bool has_type(const json_t *column, const char *pattern)
{
    return g_regex_match_simple(pattern, json_text(column, "type") ?: "", G_REGEX_CASELESS, 0);
}

/* A column's value, as it is to be compared. */
static char *comparable(const json_t *column)
{
    return g_strdup_printf("(%s)%s", json_text(column, "sql"),
                           has_type(column, "^(text|character|varchar|char|bpchar|name)\\b") ? " COLLATE \"C\"" : "");
}

static char *write_condition(const json_t *column, const json_t *condition)
{
    const char *op = json_text(condition, "op"), *value = json_text(condition, "value"),
               *sql = json_text(column, "sql");
    g_autofree char *literal = value ? sql_quote_literal(value) : g_strdup("");
    g_autofree char *own = comparable(column);
    if (!json_get(column, "type"))
        return sql_template(value && watermark_kind(value) == WATERMARK_NUMBER ? SQL_COMPARE_NUMBER : SQL_COMPARE_TEXT,
                            "it", sql, "op", op, "literal", literal);
    /* The first half can use an index. */
    return strcmp(op, "=") == 0 ? g_strdup_printf("%s = %s AND %s = %s", sql, literal, own, literal)
                                : g_strdup_printf("%s %s %s", own, op, literal);
}

char *select_filter(const Selection *selection)
{
    GString *filter = g_string_new("true");
    json_each (condition, json_get(selection->query, "where")) {
        g_autofree char *test = write_condition(column_of(selection, condition), condition);
        g_string_append_printf(filter, " AND %s", test);
    }
    return g_string_free(filter, false);
}

/* Columns go by their places, since a name may be longer than PostgreSQL takes. */
static void add_output(json_t *outputs, const char *name, char *sql)
{
    g_autofree char *owned = sql;
    json_array_append_new(outputs, json_pack("{ss ss}", "name", name, "sql", owned));
}

static json_t *list_outputs(const Selection *selection)
{
    const json_t *query = selection->query;
    json_t *outputs = json_array();
    json_each_member (field, column, json_get(query, "fields") ? NULL : selection->columns)
        add_output(outputs, field, g_strdup(json_text(column, "sql")));
    json_each (part, json_get(query, "select") ?: json_get(query, "group"))
        add_output(outputs, json_text(part, "name"), comparable(column_of(selection, part)));
    json_each (measure, json_get(query, "measures")) {
        const json_t *column = json_get(measure, "field") ? column_of(selection, measure) : NULL;
        g_autofree char *value = column ? comparable(column) : g_strdup("*");
        bool is_inexact = json_text_is(measure, "function", "sum") && has_type(column, "^(real|double|float)");
        add_output(
            outputs, json_text(measure, "name"),
            g_strdup_printf("%s(%s%s)", json_text(measure, "function"), value, is_inexact ? "::text::numeric" : ""));
    }
    return outputs;
}

static void append_order(GString *sql, const Selection *selection, const json_t *outputs)
{
    const json_t *query = selection->query;
    g_autoptr(GString) order = g_string_new(NULL);
    json_each (part, json_get(query, "order")) {
        g_autofree char *value = json_get(query, "measures") ? NULL : comparable(column_of(selection, part));
        json_each (output, outputs)
            if (!value && json_equal(json_get(output, "name"), json_get(part, "name")))
                value = g_strdup(json_text(output, "sql"));
        sql_append(order, ", ", "%s%s NULLS LAST", value, json_flag(part, "descending") ? " DESC" : "");
    }
    for (size_t i = 1; i <= json_array_size(json_get(query, "group")); i++) {
        g_string_append_printf(sql, "%s%zu", i > 1 ? ", " : " GROUP BY ", i);
        sql_append(order, ", ", "%zu", i);
    }
    if (order->len)
        g_string_append_printf(sql, " ORDER BY %s", order->str);
}

static char *write_statement(const Selection *selection, const json_t *outputs, int64_t sent)
{
    g_autoptr(GString) list = g_string_new(NULL);
    json_each (output, outputs)
        sql_append(list, ", ", "%s AS c%zu", json_text(output, "sql"), output_index);
    g_autofree char *filter = selection->filters ? select_filter(selection) : g_strdup("true");
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT %s FROM %s WHERE %s", list->str, selection->from, filter);
    append_order(sql, selection, outputs);
    if (json_get(selection->query, "limit"))
        g_string_append_printf(sql, " LIMIT %" G_GINT64_FORMAT, json_int(selection->query, "limit") - sent);
    return g_string_free(sql, false);
}

bool select_send_columns(Db *db, const Selection *selection, Reply *reply, GError **error)
{
    json_auto_t *outputs = list_outputs(selection);
    g_autofree char *sql = write_statement(selection, outputs, 0);
    g_autoptr(PGresult) described = db_describe(db, sql, error);
    json_each (output, described ? outputs : NULL)
        json_object_update_new(output, json_pack("{sI si}", "type", (json_int_t)PQftype(described, (int)output_index),
                                                 "modifier", PQfmod(described, (int)output_index)));
    json_auto_t *columns = described ? db_get_json(db, SQL_NAME_TYPES, DB_ARGS(outputs), error) : NULL;
    return columns && reply_add_columns(reply, columns, error);
}

static bool pass_row(void *reply, const char *data, size_t size, GError **error)
{
    return reply_add_row(reply, data, size - 1, error);
}

bool select_send_rows(Db *db, const Selection *selection, Reply *reply, GError **error)
{
    bool is_whole = selection->whole && !json_get(selection->query, "fields");
    json_auto_t *outputs = is_whole ? json_pack("[{ss}]", "sql", selection->whole) : list_outputs(selection);
    g_autoptr(GString) members = g_string_new(is_whole ? "c0" : "'{'");
    json_each (output, is_whole ? NULL : outputs) {
        g_autofree char *name = json_quote(json_text(output, "name"));
        g_autofree char *head = g_strdup_printf("%s%s:", output_index ? "," : "", name);
        g_autofree char *literal = sql_quote_literal(head);
        g_string_append_printf(members, ", %s || coalesce(to_json(c%zu)::text, 'null')", literal, output_index);
    }
    g_autofree char *statement = write_statement(selection, outputs, reply_count(reply));
    g_autofree char *sql = sql_template(SQL_COPY_ROWS, "members",
                                        g_string_append(members, is_whole ? "" : ", '}'")->str, "statement", statement);
    return !reply_is_wanted(reply) || db_copy_read(db, sql, pass_row, reply, error);
}

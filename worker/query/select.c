#include "worker/query/select.h"

#include <string.h>

#include "common/base/watermark.h"
#include "common/db/sql.h"
#include "worker/query/select.sql.h"

/* A column of the result. In SQL it is called c0, c1 and so on, since its name may be longer than PostgreSQL takes. */
typedef struct {
    const char *name;
    char *sql;
} Output;

static void free_output(void *data)
{
    Output *output = data;
    g_free(output->sql);
    g_free(output);
}

/* Adds an Output to the list. Borrows `name`, and takes over `sql`. */
static void add_output(GPtrArray *outputs, const char *name, char *sql)
{
    Output *output = g_new(Output, 1);
    output->name = name;
    output->sql = sql;
    g_ptr_array_add(outputs, output);
}

static bool fail_for_unknown_field(const Selection *selection, const char *name, GError **error)
{
    json_auto_t *known = json_array();
    list_each (const QueryField, field, selection->fields)
        json_array_append_new(known, json_string(field->name));

    g_autofree char *hint = suggest_known_name(name, known);
    return fail(error, ERROR_CONFIG, "there is no field \"%s\". %s", name, hint);
}

bool select_check(Db *db, const Selection *selection, GError **error)
{
    json_each (name, selection->query->named_fields)
        if (!query_fields_find(selection->fields, json_string_value(name)))
            return fail_for_unknown_field(selection, json_string_value(name), error);

    /* A declared type goes into the statement as it is written, so it must be a type's name and nothing more. */
    json_each_member (field, type, selection->query->declared_types)
        if (!db_exec(db, "SELECT $1::regtype", DB_ARGS(json_string_value(type)), error))
            return fail_while(error, "looking up the type of %s", field);
    return true;
}

static bool type_matches(const QueryField *field, const char *pattern)
{
    return field->type && g_regex_match_simple(pattern, field->type, G_REGEX_CASELESS, 0);
}

/* Returns SQL for a field's value in the form that is compared, in which text goes by its bytes. Newly allocated. */
static char *write_comparable(const Selection *selection, const char *name)
{
    const QueryField *field = query_fields_find(selection->fields, name);
    if (type_matches(field, "^(text|character|varchar|char|bpchar|name)\\b"))
        return g_strdup_printf("(%s) COLLATE \"C\"", field->sql);
    return g_strdup_printf("(%s)", field->sql);
}

/* Returns SQL for one condition, newly allocated. */
static char *write_condition(const Selection *selection, const QueryCondition *condition)
{
    const QueryField *field = query_fields_find(selection->fields, condition->field);
    g_autofree char *literal = condition->value ? sql_quote_literal(condition->value) : g_strdup("");

    if (!field->type) {
        bool is_number = condition->value && watermark_kind(condition->value) == WATERMARK_NUMBER;
        const char *pattern = is_number ? SQL_COMPARE_NUMBER : SQL_COMPARE_TEXT;
        return sql_template(pattern, "value", field->sql, "comparison", condition->comparison, "literal", literal);
    }

    /* An equality is also tested in the column's own collation, because only that can use an index. */
    g_autofree char *comparable = write_comparable(selection, condition->field);
    if (strcmp(condition->comparison, "=") == 0)
        return g_strdup_printf("%s = %s AND %s = %s", field->sql, literal, comparable, literal);
    return g_strdup_printf("%s %s %s", comparable, condition->comparison, literal);
}

char *select_filter(const Selection *selection)
{
    GString *filter = g_string_new("true");
    list_each (const QueryCondition, condition, selection->query->where) {
        g_autofree char *sql = write_condition(selection, condition);
        g_string_append_printf(filter, " AND %s", sql);
    }
    return g_string_free(filter, false);
}

/* Returns SQL for one measure, newly allocated. */
static char *write_measure(const Selection *selection, const QueryMeasure *measure)
{
    if (!measure->field)
        return g_strdup("count(*)");

    /* A sum of floats would depend on the order of the rows. */
    const QueryField *field = query_fields_find(selection->fields, measure->field);
    g_autofree char *value = write_comparable(selection, measure->field);
    if (strcmp(measure->function, "sum") == 0 && type_matches(field, "^(real|double|float)"))
        return g_strdup_printf("sum(%s::text::numeric)", value);
    return g_strdup_printf("%s(%s)", measure->function, value);
}

/* Returns a new list with an Output for each column of the result. Those that are grouped by come first. */
static GPtrArray *list_outputs(const Selection *selection)
{
    const Query *query = selection->query;
    GPtrArray *outputs = g_ptr_array_new_with_free_func(free_output);
    if (query->wants_all_fields) {
        list_each (const QueryField, field, selection->fields)
            add_output(outputs, field->name, g_strdup(field->sql));
        return outputs;
    }

    list_each (const QueryColumn, column, query->select)
        add_output(outputs, column->name, write_comparable(selection, column->field));
    list_each (const QueryColumn, column, query->group)
        add_output(outputs, column->name, write_comparable(selection, column->field));
    list_each (const QueryMeasure, measure, query->measures)
        add_output(outputs, measure->name, write_measure(selection, measure));
    return outputs;
}

/* Returns SQL for what one part of the order sorts by, newly allocated. */
static char *write_sort_value(const Selection *selection, const QueryOrder *order, const GPtrArray *outputs)
{
    if (!selection->query->is_grouped)
        return write_comparable(selection, order->field);

    /* query_parse() has made sure that the result has this column. */
    list_each (const Output, output, outputs)
        if (strcmp(output->name, order->name) == 0)
            return g_strdup(output->sql);
    g_assert_not_reached();
}

/* Appends the clauses GROUP BY and ORDER BY, where the query needs them. */
static void append_group_and_order(GString *sql, const Selection *selection, const GPtrArray *outputs)
{
    const Query *query = selection->query;
    g_autoptr(GString) sort_keys = g_string_new(NULL);
    list_each (const QueryOrder, order, query->order) {
        g_autofree char *value = write_sort_value(selection, order, outputs);
        sql_append(sort_keys, ", ", "%s%s NULLS LAST", value, order->is_descending ? " DESC" : "");
    }

    /* Groups that the client's order leaves tied are sorted by their own values, so the result is always the same. */
    g_autoptr(GString) group_keys = g_string_new(NULL);
    for (unsigned position = 1; position <= query->group->len; position++) {
        sql_append(group_keys, ", ", "%u", position);
        sql_append(sort_keys, ", ", "%u", position);
    }

    if (group_keys->len > 0)
        g_string_append_printf(sql, " GROUP BY %s", group_keys->str);
    if (sort_keys->len > 0)
        g_string_append_printf(sql, " ORDER BY %s", sort_keys->str);
}

/* Returns the SELECT for `outputs`, newly allocated. Its limit is the query's, less `sent_count`. */
static char *write_statement(const Selection *selection, const GPtrArray *outputs, int64_t sent_count)
{
    g_autoptr(GString) select_list = g_string_new(NULL);
    list_each (const Output, output, outputs)
        sql_append(select_list, ", ", "%s AS c%u", output->sql, output_index);

    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT %s FROM %s", select_list->str, selection->from);
    if (!selection->is_filtered) {
        g_autofree char *filter = select_filter(selection);
        g_string_append_printf(sql, " WHERE %s", filter);
    }

    append_group_and_order(sql, selection, outputs);
    if (selection->query->has_limit)
        g_string_append_printf(sql, " LIMIT %" G_GINT64_FORMAT, selection->query->limit - sent_count);
    return g_string_free(sql, false);
}

bool select_send_columns(Db *db, const Selection *selection, Reply *reply, GError **error)
{
    g_autoptr(GPtrArray) outputs = list_outputs(selection);
    g_autofree char *sql = write_statement(selection, outputs, 0);
    g_autoptr(PGresult) described = db_describe(db, sql, error);
    if (!described)
        return false;

    json_auto_t *numbered = json_array();
    list_each (const Output, output, outputs) {
        json_int_t type = PQftype(described, (int)output_index);
        int modifier = PQfmod(described, (int)output_index);
        json_array_append_new(numbered,
                              json_pack("{ss sI si}", "name", output->name, "type", type, "modifier", modifier));
    }

    json_auto_t *columns = db_get_json(db, SQL_NAME_TYPES, DB_ARGS(numbered), error);
    if (!columns)
        return false;
    reply_add_columns(reply, columns);
    return true;
}

/* Returns a list of SQL texts that, when joined, spell a row of `outputs` as a JSON object. Newly allocated. */
static char *write_json_pieces(const GPtrArray *outputs)
{
    GString *pieces = g_string_new("'{'");
    list_each (const Output, output, outputs) {
        g_autofree char *quoted_name = json_quote(output->name);
        g_autofree char *prefix = g_strdup_printf("%s%s:", output_index > 0 ? "," : "", quoted_name);
        g_autofree char *literal = sql_quote_literal(prefix);
        g_string_append_printf(pieces, ", %s || coalesce(to_json(c%u)::text, 'null')", literal, output_index);
    }
    g_string_append(pieces, ", '}'");
    return g_string_free(pieces, false);
}

/* Adds a line of COPY's output to the Reply in `context`, without its newline. */
static bool add_line_to_reply(void *context, const char *line, size_t size, GError **error)
{
    return reply_add_row(context, line, size - 1, error);
}

bool select_send_rows(Db *db, const Selection *selection, Reply *reply, GError **error)
{
    if (!reply_is_wanted(reply))
        return true;

    g_autoptr(GPtrArray) outputs = NULL;
    g_autofree char *pieces = NULL;
    if (selection->whole_record && selection->query->wants_all_fields) {
        outputs = g_ptr_array_new_with_free_func(free_output);
        add_output(outputs, "record", g_strdup(selection->whole_record));
        pieces = g_strdup("c0");
    } else {
        outputs = list_outputs(selection);
        pieces = write_json_pieces(outputs);
    }

    g_autofree char *statement = write_statement(selection, outputs, reply_count(reply));
    g_autofree char *sql = sql_template(SQL_COPY_ROWS, "pieces", pieces, "statement", statement);
    return db_copy_read(db, sql, add_line_to_reply, reply, error);
}

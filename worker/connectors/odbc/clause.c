#include "worker/connectors/odbc/clause.h"

#include "common/base/error.h"
#include "common/base/watermark.h"

Clause *clause_new(const char *format, ...)
{
    Clause *clause = g_new(Clause, 1);
    *clause = (Clause){.sql = g_string_new(NULL), .values = json_array()};

    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(clause->sql, format, arguments);
    va_end(arguments);
    return clause;
}

void clause_free(Clause *clause)
{
    g_string_free(clause->sql, true);
    json_decref(clause->values);
    g_free(clause);
}

json_t *clause_to_json(const Clause *clause)
{
    return json_pack("{ss so}", "sql", clause->sql->str, "values", json_copy(clause->values));
}

Clause *clause_from_json(const json_t *json)
{
    Clause *clause = clause_new("%s", json_text(json, "sql"));
    json_array_extend(clause->values, json_get(json, "values"));
    return clause;
}

void clause_add_sql(Clause *clause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(clause->sql, format, arguments);
    va_end(arguments);
}

void clause_add(Clause *clause, const char *before, const Clause *other)
{
    clause_add_sql(clause, "%s(%s)", before, other->sql->str);
    json_array_extend(clause->values, other->values);
}

void clause_add_value(Clause *clause, Dialect dialect, const json_t *column, const char *value)
{
    /* A database may compare a text with a number as floats, or never find the two equal. */
    if (watermark_kind(value) == WATERMARK_NUMBER && !json_text_is(column, "type", "text")) {
        clause_add_sql(clause, "%s", value);
        return;
    }

    /* SQLite's driver holds the whole result of a statement that has parameters. */
    if (dialect == DIALECT_SQLITE) {
        g_autoptr(GString) escaped = g_string_new(value);
        g_string_replace(escaped, "'", "''", 0);
        clause_add_sql(clause, "'%s'", escaped->str);
        return;
    }

    json_t *time = json_flag(column, "is_time") ? odbc_time_parameter(value) : NULL;
    json_array_append_new(clause->values, time ?: json_string(value));
    clause_add_sql(clause, "?");
}

Clause *clause_negate(const Clause *condition)
{
    Clause *negation = clause_new("CASE");
    clause_add(negation, " WHEN ", condition);
    clause_add_sql(negation, " THEN 0 ELSE 1 END = 1");
    return negation;
}

json_t *clause_query(const Clause *statement, Odbc *odbc, GError **error)
{
    return odbc_query(odbc, statement->sql->str, statement->values, error);
}

bool clause_count(const Clause *condition, Odbc *odbc, const char *from, int64_t *count, GError **error)
{
    g_autoptr(Clause) statement = clause_new("SELECT COUNT(*) FROM %s", from);
    clause_add(statement, " WHERE ", condition);
    json_auto_t *rows = clause_query(statement, odbc, error);
    if (!rows)
        return false;

    const char *counted = odbc_cell(json_array_get(rows, 0), 0);
    if (!counted)
        return fail(error, ERROR_TRANSIENT, "a count of the rows gave no result");
    *count = g_ascii_strtoll(counted, NULL, 10);
    return true;
}

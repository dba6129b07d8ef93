#include "worker/connectors/odbc/clause.h"

#include "common/base/error.h"
#include "common/base/watermark.h"
#include "worker/connectors/odbc/parameter.h"

Clause *clause_new_empty(void)
{
    Clause *clause = g_new(Clause, 1);
    *clause = (Clause){.sql = g_string_new(NULL), .parameters = json_array()};
    return clause;
}

Clause *clause_new(const char *format, ...)
{
    Clause *clause = clause_new_empty();

    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(clause->sql, format, arguments);
    va_end(arguments);
    return clause;
}

Clause *clause_new_true(void)
{
    /* Not every database has the word TRUE. */
    return clause_new("1 = 1");
}

Clause *clause_copy(const Clause *clause)
{
    Clause *copy = clause_new("%s", clause->sql->str);
    json_array_extend(copy->parameters, clause->parameters);
    return copy;
}

void clause_free(Clause *clause)
{
    g_string_free(clause->sql, true);
    json_decref(clause->parameters);
    g_free(clause);
}

bool clause_equal(const Clause *a, const Clause *b)
{
    return g_string_equal(a->sql, b->sql) && json_equal(a->parameters, b->parameters);
}

json_t *clause_to_json(const Clause *clause)
{
    return json_pack("{ss so}", "sql", clause->sql->str, "values", json_copy(clause->parameters));
}

Clause *clause_from_json(const json_t *json)
{
    Clause *clause = clause_new("%s", json_text(json, "sql"));
    json_array_extend(clause->parameters, json_get(json, "values"));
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
    json_array_extend(clause->parameters, other->parameters);
}

void clause_add_value(Clause *clause, Dialect dialect, const OdbcColumn *column, const char *value)
{
    /* A number is written out, because a parameter is text. A database may compare a text with a number as floats, or
     * never find the two equal. */
    if (watermark_kind(value) == WATERMARK_NUMBER && column->type != ODBC_TYPE_TEXT) {
        clause_add_sql(clause, "%s", value);
        return;
    }

    /* SQLite's driver holds the whole result of a statement that has parameters, so it gets a literal. */
    if (dialect == DIALECT_SQLITE) {
        g_autoptr(GString) escaped = g_string_new(value);
        g_string_replace(escaped, "'", "''", 0);
        clause_add_sql(clause, "'%s'", escaped->str);
        return;
    }

    clause_add_sql(clause, "?");
    json_array_append_new(clause->parameters, odbc_parameter_from_text(value, column->is_time));
}

Clause *clause_one_unless(const Clause *condition)
{
    Clause *expression = clause_new("CASE");
    clause_add(expression, " WHEN ", condition);
    clause_add_sql(expression, " THEN 0 ELSE 1 END");
    return expression;
}

Clause *clause_negate(const Clause *condition)
{
    Clause *negation = clause_one_unless(condition);
    clause_add_sql(negation, " = 1");
    return negation;
}

bool clause_run(const Clause *statement, Odbc *odbc, GError **error)
{
    return odbc_run(odbc, statement->sql->str, statement->parameters, error);
}

json_t *clause_query(const Clause *statement, Odbc *odbc, GError **error)
{
    return odbc_query(odbc, statement->sql->str, statement->parameters, error);
}

bool clause_count(const Clause *condition, Odbc *odbc, const char *from, int64_t *count, GError **error)
{
    g_autoptr(Clause) statement = clause_new("SELECT COUNT(*) FROM %s", from);
    clause_add(statement, " WHERE ", condition);

    g_autofree char *counted = NULL;
    if (!odbc_query_value(odbc, statement->sql->str, statement->parameters, &counted, error))
        return false;
    if (!counted)
        return fail(error, ERROR_TRANSIENT, "a count of the rows gave no result");

    *count = g_ascii_strtoll(counted, NULL, 10);
    return true;
}

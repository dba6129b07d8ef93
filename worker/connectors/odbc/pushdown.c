#include "worker/connectors/odbc/pushdown.h"

#include "worker/query/query.h"

static bool allows_pushdown(const ConnectorContext *source)
{
    return source->query && source->query->allows_pushdown;
}

bool odbc_pushdown_needs_column(const ConnectorContext *source, const char *name)
{
    if (!allows_pushdown(source))
        return true;
    return source->query->wants_all_fields || json_has_text(source->query->named_fields, name);
}

/* Whether the database will let through every row that meets `condition`, which is about `column`. */
static bool can_push(const OdbcPlanner *planner, const OdbcColumn *column, const QueryCondition *condition)
{
    if (!condition->value)
        return false;

    /* A field for which the settings declare a type is compared as that type, of which the database knows nothing. */
    const ConnectorContext *source = planner->source;
    if (json_get(source->query->declared_types, column->name))
        return false;

    /* Every database compares integers alike. */
    if (column->type == ODBC_TYPE_BIGINT)
        return g_ascii_string_to_signed(condition->value, 10, INT64_MIN, INT64_MAX, NULL, NULL);

    /* A collation may order texts in any way, but can only find more of them equal than we do. A column of SQLite's may
     * hold values of other types, which equal no text. */
    bool is_text_equality = column->is_varchar && g_strcmp0(condition->comparison, "=") == 0;
    return is_text_equality && g_str_is_ascii(condition->value) && odbc_dialect(planner->odbc) != DIALECT_SQLITE;
}

void odbc_pushdown_add_conditions(const OdbcPlanner *planner, Clause *wanted)
{
    const ConnectorContext *source = planner->source;
    if (!allows_pushdown(source))
        return;

    /* The columns that the query does not use have been left out by way of odbc_pushdown_needs_column(). */
    if (!source->query->wants_all_fields)
        json_array_append_new(source->pushed, json_string("select"));

    list_each (const QueryCondition, condition, source->query->where) {
        const OdbcColumn *column = odbc_column_find(planner->columns, condition->field);
        if (!column || !can_push(planner, column, condition))
            continue;

        g_autofree char *quoted_name = odbc_quote_name(planner->odbc, column->name);
        const char *comparison = strcmp(condition->comparison, "!=") == 0 ? "<>" : condition->comparison;
        clause_add_sql(wanted, " AND %s %s ", quoted_name, comparison);
        clause_add_value(wanted, odbc_dialect(planner->odbc), column, condition->value);
        json_array_append_new(source->pushed, json_string(condition->phrase));
    }
}

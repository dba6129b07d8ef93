#include "worker/connectors/odbc/pushdown.h"

/* One condition of a live query. The pointers are borrowed from the query. */
typedef struct {
    const char *field;
    const char *comparison; /* as in SQL, such as "=" or "<>" */
    const char *value;
    json_t *phrase; /* a string that describes it to the user */
} LiveCondition;

static LiveCondition decode_condition(const json_t *json)
{
    LiveCondition condition = {
        .field = json_text(json, "field"),
        .comparison = json_text(json, "op"),
        .value = json_text(json, "value") ?: "",
        .phrase = json_get(json, "phrase"),
    };
    if (g_strcmp0(condition.comparison, "!=") == 0)
        condition.comparison = "<>";
    return condition;
}

bool odbc_pushdown_needs_column(const ConnectorContext *source, const char *name)
{
    if (!json_flag(source->query, "pushdown"))
        return true;

    /* A query that wants every field lists none. */
    const json_t *used_fields = json_get(source->query, "fields");
    return !used_fields || json_has_text(used_fields, name);
}

/* Whether the database will let through every row that meets `condition`, which is about `column`. */
static bool can_push(const OdbcPlanner *planner, const OdbcColumn *column, const LiveCondition *condition)
{
    /* A field for which the settings declare a type is compared as that type, of which the database knows nothing. */
    const ConnectorContext *source = planner->source;
    const json_t *declared_types = json_get(source->query, "types");
    if (json_get(declared_types, column->name))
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
    if (!json_flag(source->query, "pushdown"))
        return;

    /* The columns that the query does not use have been left out by way of odbc_pushdown_needs_column(). */
    if (json_get(source->query, "fields"))
        json_array_append_new(source->pushed, json_string("select"));

    json_each (json, json_get(source->query, "where")) {
        LiveCondition condition = decode_condition(json);
        const OdbcColumn *column = odbc_column_find(planner->columns, condition.field);
        if (!column || !can_push(planner, column, &condition))
            continue;

        g_autofree char *quoted_name = odbc_quote_name(planner->odbc, column->name);
        clause_add_sql(wanted, " AND %s %s ", quoted_name, condition.comparison);
        clause_add_value(wanted, odbc_dialect(planner->odbc), column, condition.value);
        json_array_append(source->pushed, condition.phrase);
    }
}

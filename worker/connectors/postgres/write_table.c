#include "worker/connectors/postgres/write_table.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/write.sql.h"

#include <string.h>

void written_table_free(WrittenTable *table)
{
    g_free(table->name);
    json_decref(table->columns);
    json_decref(table->key);
    json_decref(table->counting_columns);
    json_decref(table->rounding_columns);
    json_decref(table->exact_decimals);
    json_decref(table->exact_digits);
    json_decref(table->microsecond_columns);
    json_decref(table->required_columns);
    json_decref(table->digit_columns);
    g_free(table);
}

WrittenTable *written_table_find(const ConnectorContext *source, const json_t *write_settings, GError **error)
{
    /* The table is looked up as if a collection with no other setting were to read it. */
    g_autoptr(Collection) collection = collection_new();
    collection->settings = json_pack("{sO}", "table", json_get(write_settings, "table"));

    ConnectorContext table_source = *source;
    table_source.settings = collection->settings;
    table_source.collection = collection;

    g_autoptr(Plan) plan = source_new_plan(&table_source);
    g_autoptr(Relation) relation = relation_open(&table_source, plan, error);
    if (!relation)
        return NULL;

    WrittenTable *table = g_new(WrittenTable, 1);
    *table = (WrittenTable){
        .name = g_strdup(relation->from),
        .columns = json_incref(relation->column_names),
        .key = json_incref(plan_stream(plan)->key),
    };
    return table;
}

bool written_table_describe(WrittenTable *table, Db *db, bool removes, GError **error)
{
    json_auto_t *facts = db_get_json(db, SQL_DESCRIBE_WRITTEN_TABLE, DB_ARGS(table->name, table->key, removes), error);
    if (!facts)
        return false;

    table->sees_order = json_flag(facts, "sees_order");
    table->has_other_unique = json_flag(facts, "has_other_unique");
    table->counting_columns = json_incref(json_get(facts, "counting_columns"));
    table->rounding_columns = json_incref(json_get(facts, "rounding_columns"));
    table->exact_decimals = json_incref(json_get(facts, "exact_decimals"));
    table->exact_digits = json_incref(json_get(facts, "exact_digits"));
    table->microsecond_columns = json_incref(json_get(facts, "microsecond_columns"));
    table->required_columns = json_incref(json_get(facts, "required_columns"));
    table->digit_columns = json_incref(json_get(facts, "digit_columns"));
    return true;
}

static const char DIGITS[] = "0123456789";

/* Whether a time's spelling has no more digits after its point than a microsecond needs. */
static bool is_whole_microseconds(const OutlineValue *value)
{
    enum { MICROSECOND_DIGITS = 6 };
    const char *point = memchr(value->start, '.', value->size);
    return !point || strspn(point + 1, DIGITS) <= MICROSECOND_DIGITS;
}

bool written_table_surely_keeps(const WrittenTable *table, const char *column, const OutlineValue *value)
{
    if (value->start[0] == 'n') /* null */
        return true;
    if (json_has_text(table->microsecond_columns, column))
        return is_whole_microseconds(value);

    /* Only a plain decimal is judged here, with or without quotes. */
    size_t quote_size = value->start[0] == '"';
    const char *rest = value->start + quote_size;
    if (*rest == '-')
        rest++;
    size_t whole_digits = strspn(rest, DIGITS);
    rest += whole_digits;
    if (*rest == '.')
        rest++;
    size_t decimals = strspn(rest, DIGITS);
    if (rest + decimals + quote_size != value->start + value->size)
        return false;

    if (json_get(table->exact_decimals, column))
        return (int64_t)decimals <= json_int(table->exact_decimals, column);
    if (json_get(table->exact_digits, column))
        return (int64_t)(whole_digits + decimals) <= json_int(table->exact_digits, column);
    return false;
}

/* Returns a newly allocated condition that the table's row `t` has the key of the given row `s`. With no key, no row
 * matches. */
static char *build_same_key(const WrittenTable *table)
{
    if (json_array_size(table->key) == 0)
        return g_strdup("false");
    return sql_join_template(table->key, "t.{{name}} = s.{{name}}", " AND ");
}

/* Returns a newly allocated SQL_WRITE_PAGE for rows that have the named `fields`. */
static char *build_write(const WrittenTable *table, const Names *fields, const char *same_key)
{
    json_auto_t *outside_key = json_array();
    json_each (field, fields)
        if (!json_has_text(table->key, json_string_value(field)))
            json_array_append(outside_key, field);

    g_autofree char *find_rows = NULL;
    if (json_array_size(outside_key) > 0) {
        g_autofree char *assignments = sql_join_template(outside_key, "{{name}} = s.{{name}}", ", ");
        find_rows =
            sql_template(SQL_UPDATE_ROWS, "table", table->name, "assignments", assignments, "same_key", same_key);
    } else {
        find_rows = sql_template(SQL_SELECT_ROWS, "table", table->name, "same_key", same_key);
    }

    g_autofree char *columns = sql_quote_idents(fields);
    g_autofree char *values = sql_join_template(fields, "s.{{name}}", ", ");
    return sql_template(SQL_WRITE_PAGE, "table", table->name, "find_rows", find_rows, "columns", columns, "values",
                        values);
}

/* Returns a newly allocated condition that writing a page's rows at once does what writing them in turn would. */
static char *build_independence(const WrittenTable *table, const Names *fields, const char *same_key)
{
    /* Rows that lack a part of the key match nothing, and so are all inserted. */
    if (json_array_size(table->key) == 0 || !json_has_all_texts(fields, table->key))
        return g_strdup("true");

    g_autofree char *key = sql_join_template(table->key, "s.{{name}}", ", ");
    g_autofree char *no_key_twice = sql_template(SQL_HAS_NO_KEY_TWICE, "key", key);
    if (!table->has_other_unique)
        return g_steal_pointer(&no_key_twice);

    g_autofree char *only_new = sql_template(SQL_HAS_ONLY_NEW_KEYS, "table", table->name, "same_key", same_key);
    return g_strconcat(only_new, " AND ", no_key_twice, NULL);
}

char *written_table_build_branch(const WrittenTable *table, unsigned shape, const Names *fields, const Names *checked,
                                 bool removes)
{
    bool uses_counting_default = !removes && !json_has_all_texts(fields, table->counting_columns);
    bool goes_row_by_row = table->sees_order || uses_counting_default;

    g_autofree char *same_key = build_same_key(table);
    g_autofree char *changes = NULL;
    if (removes)
        changes = sql_template(SQL_REMOVE_PAGE, "table", table->name, "same_key", same_key);
    else
        changes = build_write(table, fields, same_key);

    g_autofree char *is_independent = NULL;
    if (!removes && !goes_row_by_row)
        is_independent = build_independence(table, fields, same_key);

    g_autofree char *is_changed = NULL;
    g_autofree char *spellings = NULL;
    if (json_array_size(checked) > 0) {
        g_autofree char *columns = sql_join_template(checked, "{{name}} text", ", ");
        spellings = sql_template(SQL_SPELLINGS, "columns", columns);
        is_changed = sql_join_template(checked, SQL_IS_VALUE_CHANGED, " OR ");
    }

    g_autofree char *number = g_strdup_printf("%u", shape);
    const char *page_last = goes_row_by_row ? "page_first" : "page_last";
    return sql_template(SQL_PAGE_BRANCH, "shape", number, "page_last", page_last, "table", table->name, "changes",
                        changes, "is_independent", is_independent ?: "true", "is_changed", is_changed ?: "false",
                        "spellings", spellings ?: "");
}

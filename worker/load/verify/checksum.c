#include "worker/load/verify/checksum.h"

#include "common/db/sql.h"
#include "worker/load/table/table.h"
#include "worker/load/transform/transform.h"
#include "worker/load/verify/checksum.sql.h"

/* Whether the collection's settings copy every row of the source, as it is, into one table. */
static bool copies_rows_unchanged(const TableLoad *load)
{
    const Collection *collection = load->collection;
    if (load->session->loads->len != 1 || transform_is_wanted(load))
        return false;
    if (load->route->match || load_tombstones(load) || load->stream->masked_types)
        return false;
    return collection->naming == NAMES_AS_SOURCE && !collection->declared_columns;
}

/* Sets `*has_columns` if the user's table exists, and has a column for each of `names`. */
static bool table_has_columns(const TableLoad *load, const Names *names, bool *has_columns, GError **error)
{
    *has_columns = false;

    bool exists;
    if (!db_get_flag(load->db, SQL_TABLE_EXISTS, DB_ARGS(load->table), &exists, error))
        return false;
    if (!exists)
        return true;

    g_autoptr(GPtrArray) columns = columns_of_table(load->db, load->table, error);
    if (!columns)
        return false;

    json_auto_t *table_names = columns_list_names(columns);
    *has_columns = json_has_all_texts(table_names, names);
    return true;
}

/* Samples the bounds of the ranges from the user's table, and returns SQL for the number of a row's range. With no key,
 * all of the source's `columns` stand in for one. Newly allocated. */
static char *choose_ranges(const TableLoad *load, const Names *columns, GError **error)
{
    const Names *key_names = load_key(load);
    if (json_array_size(key_names) == 0)
        key_names = columns;
    g_autofree char *key_columns = sql_quote_idents(key_names);
    g_autofree char *key = sql_template(SQL_KEY_AS_NAME, "key_columns", key_columns);

    g_autofree char *sql = sql_template(SQL_SAMPLE_BOUNDS, "key", key, "table", load->table);
    json_auto_t *bounds = db_get_json(load->db, sql, NULL, error);
    if (!bounds)
        return NULL;

    /* width_bucket() gives the number of bounds that are not above the key. */
    g_autofree char *literal = sql_quote_literal(json_string_value(bounds));
    return g_strdup_printf("width_bucket(%s, %s::name[])", key, literal);
}

/* Returns a new SourceColumn, encoded. */
static json_t *describe_column(const char *name, const char *type)
{
    return json_pack("{ss s[s]}", "name", name, "types", type);
}

/* Returns the columns of SQL_CHECKSUM_LIST, which staging gets in place of the source's, as a new array. */
static json_t *describe_checksum_columns(void)
{
    json_t *columns = json_array();
    json_array_append_new(columns, describe_column("part", "integer"));
    json_array_append_new(columns, describe_column("rows", "bigint"));
    json_array_append_new(columns, describe_column("sum", "numeric"));
    return columns;
}

json_t *checksum_plan(const TableLoad *load, GError **error)
{
    if (!copies_rows_unchanged(load))
        return json_null();

    json_auto_t *names = stream_list_column_names(load->stream);
    bool has_columns;
    if (!table_has_columns(load, names, &has_columns, error))
        return NULL;
    if (!has_columns)
        return json_null();

    g_autofree char *range = choose_ranges(load, names, error);
    if (!range)
        return NULL;

    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *list = sql_template(SQL_CHECKSUM_LIST, "range", range, "columns", columns);
    return json_pack("{ss ss so}", "range", range, "list", list, "columns", describe_checksum_columns());
}

json_t *checksum_compare(const TableLoad *load, const char *range, const char *list, GError **error)
{
    g_autoptr(Table) table = table_open(load, error);
    if (!table)
        return NULL;

    /* Rows that are marked as deleted, or are outside the route's scope, are not meant to be in the source. */
    g_autofree char *is_live = table_live_rows_sql(table);
    g_autofree char *sql = sql_template(SQL_COMPARE_CHECKSUMS, "list", list, "table", load->table, "is_live", is_live,
                                        "staging", load->staging->table);
    return db_get_json(load->db, sql, DB_ARGS(range), error);
}

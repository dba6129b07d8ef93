#include "worker/connectors/odbc/catalog_standard.h"

#include "common/base/error.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog_standard.sql.h"
#include "worker/connectors/odbc/index.h"

/* The columns that are used here of each catalog function's result, as ODBC numbers them, but from 0. */
enum { PRIMARY_KEYS_COLUMN_NAME = 3 };
enum { TABLES_CATALOG = 0, TABLES_SCHEMA = 1, TABLES_NAME = 2, TABLES_TYPE = 3 };
enum {
    STATISTICS_NON_UNIQUE = 3,
    STATISTICS_INDEX_NAME = 5,
    STATISTICS_COLUMN_NAME = 8,
    STATISTICS_FILTER_CONDITION = 12,
};

/* What drivers call a relation that stores its rows. */
static const char *const TABLE_TYPES[] = {"TABLE", "BASE TABLE", "MATERIALIZED VIEW", "MATVIEW", NULL};

/* Returns the rows of a catalog function about the relation, as odbc_collect() does. A driver that lacks the function
 * gives no rows. An error that may pass must not look like that, and so is a failure. */
static json_t *list_if_supported(Odbc *odbc, CatalogListing listing, const OdbcRelation *relation, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (odbc_list(odbc, listing, relation->schema, relation->table, &problem))
        return odbc_collect(odbc, error);

    if (!error_is_retryable(problem))
        return json_array();

    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

bool catalog_standard_find_primary_key(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    json_auto_t *rows = list_if_supported(odbc, LISTING_PRIMARY_KEY, relation, error);
    if (!rows)
        return false;

    json_each (cells, rows)
        json_array_append(relation->primary_key, json_array_get(cells, PRIMARY_KEYS_COLUMN_NAME));
    return true;
}

/* Returns a new array of the table's unique indexes, as OdbcIndex structs. */
static GPtrArray *list_unique_indexes(Odbc *odbc, const OdbcRelation *relation, GError **error)
{
    json_auto_t *rows = list_if_supported(odbc, LISTING_UNIQUE_INDEXES, relation, error);
    if (!rows)
        return NULL;

    GPtrArray *indexes = odbc_index_list_new();
    json_each (cells, rows) {
        /* A row that names no index has the statistics of the table itself. */
        const char *index_name = odbc_cell(cells, STATISTICS_INDEX_NAME);
        if (!index_name)
            continue;

        const char *column_name = odbc_cell(cells, STATISTICS_COLUMN_NAME);
        const OdbcColumn *described = odbc_column_find(relation->columns, column_name);
        bool is_required = described && described->is_required;
        bool is_unique = !odbc_cell_is_true(cells, STATISTICS_NON_UNIQUE);
        const char *condition = odbc_cell(cells, STATISTICS_FILTER_CONDITION);
        bool is_partial = condition && *condition;

        IndexColumn column = {
            .index_name = index_name,
            .column_name = column_name,
            .can_be_key = is_required && is_unique && !is_partial,
        };
        odbc_index_list_add(indexes, &column);
    }
    return indexes;
}

/* Sets `*has_duplicates` to whether two of the table's rows are equal in all the named `columns`. */
static bool look_for_duplicates(Odbc *odbc, const OdbcRelation *relation, const json_t *columns, bool *has_duplicates,
                                GError **error)
{
    g_autoptr(GString) column_list = g_string_new(NULL);
    json_each (name, columns) {
        g_autofree char *quoted = odbc_quote_name(odbc, json_string_value(name));
        sql_append(column_list, ", ", "%s", quoted);
    }

    g_autofree char *sql = sql_template(SQL_COUNT_DUPLICATES, "from", relation->from, "key", column_list->str);
    g_autofree char *count = NULL;
    if (!odbc_query_value(odbc, sql, NULL, &count, error))
        return false;

    *has_duplicates = g_strcmp0(count, "0") != 0;
    return true;
}

/* Sets the relation's `unique_key` to the columns of its first unique index that can be a key, if it has one. */
static bool find_unique_index(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    g_autoptr(GPtrArray) indexes = list_unique_indexes(odbc, relation, error);
    if (!indexes)
        return false;

    for (unsigned i = 0; i < indexes->len; i++) {
        const OdbcIndex *index = g_ptr_array_index(indexes, i);
        if (!odbc_index_is_usable_key(index, relation->columns))
            continue;

        /* Not every driver says that an index is partial, so only the rows can show that its columns are a key. */
        bool has_duplicates;
        if (!look_for_duplicates(odbc, relation, index->columns, &has_duplicates, error))
            return false;
        if (!has_duplicates) {
            json_array_extend(relation->unique_key, index->columns);
            return true;
        }
    }
    return true;
}

/* Whether the `cells` of a row from SQLTables() have the relation's name. That function takes names as patterns, in
 * which an underscore matches any character, so it may list other tables too. */
static bool has_name_of(const json_t *cells, const OdbcRelation *relation)
{
    const char *table = odbc_cell(cells, TABLES_NAME);
    if (!table || g_ascii_strcasecmp(table, relation->table) != 0)
        return false;

    /* A database that has no schemas qualifies a table by its catalog. */
    const char *schema = odbc_cell(cells, TABLES_SCHEMA) ?: odbc_cell(cells, TABLES_CATALOG);
    if (!schema || !relation->schema)
        return true;
    return g_ascii_strcasecmp(schema, relation->schema) == 0;
}

bool catalog_standard_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    json_auto_t *rows = list_if_supported(odbc, LISTING_TABLES, relation, error);
    if (!rows)
        return false;

    int match_count = 0;
    int table_count = 0;
    json_each (cells, rows) {
        if (!has_name_of(cells, relation))
            continue;
        match_count++;

        const char *type = odbc_cell(cells, TABLES_TYPE);
        if (type && g_strv_contains(TABLE_TYPES, type))
            table_count++;
    }

    /* Where the settings give no schema, the name may stand for a relation in any of several. It is then taken for a
     * table only if all of them are, and its indexes cannot be told from those of the others. */
    relation->is_table = match_count > 0 && table_count == match_count;
    if (json_array_size(relation->primary_key) > 0 || match_count != 1)
        return true;
    return find_unique_index(odbc, relation, error);
}

#include "worker/connectors/odbc/catalog_mysql.h"

#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog_mysql.sql.h"
#include "worker/connectors/odbc/index.h"

/* Returns a new array of the two parameters that each statement here takes: the schema or null, and the table. */
static json_t *name_parameters(const OdbcRelation *relation)
{
    return json_pack("[s? s]", relation->schema, relation->table);
}

/* Sets the relation's `is_table`, `has_snapshots` and `identity`. */
static bool describe_kind(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    enum { CELL_IS_TABLE, CELL_HAS_SNAPSHOTS, CELL_CREATION };
    json_auto_t *parameters = name_parameters(relation);
    json_auto_t *rows = odbc_query(odbc, SQL_DESCRIBE_TABLE, parameters, error);
    if (!rows)
        return false;

    const json_t *cells = json_array_get(rows, 0);
    relation->is_table = odbc_cell_is_true(cells, CELL_IS_TABLE);
    relation->has_snapshots = odbc_cell_is_true(cells, CELL_HAS_SNAPSHOTS);
    const char *creation = odbc_cell(cells, CELL_CREATION) ?: "";

    /* The time of creation has only seconds, and TRUNCATE keeps it. InnoDB's id of a table is better, but needs the
     * PROCESS privilege, so it is no error to be refused. A view is known by its definition. */
    const char *sql = relation->is_table ? SQL_FIND_TABLE_ID : SQL_HASH_VIEW;
    g_autofree char *version = NULL;
    odbc_query_value(odbc, sql, parameters, &version, NULL);

    relation->identity = g_strconcat(creation, " ", version ?: "", NULL);
    return true;
}

bool catalog_mysql_describe_columns(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    enum { CELL_NAME, CELL_IS_SORTED_BY_CODE, CELL_NARROW_TYPE };
    json_auto_t *parameters = name_parameters(relation);
    json_auto_t *rows = odbc_query(odbc, SQL_LIST_COLUMNS, parameters, error);
    if (!rows)
        return false;

    g_autoptr(GString) all_columns = g_string_new(NULL);
    json_each (cells, rows) {
        const char *name = odbc_cell(cells, CELL_NAME);
        g_autofree char *quoted = odbc_quote_name(odbc, name);
        sql_append(all_columns, ", ", "%s", quoted);

        if (odbc_cell_is_true(cells, CELL_IS_SORTED_BY_CODE))
            json_array_append_new(relation->sorted_by_code, json_string(name));
    }

    bool has_invisible_columns = json_array_size(rows) > relation->columns->len;
    if (has_invisible_columns && !odbc_relation_describe_columns(relation, odbc, all_columns->str, error))
        return false;

    json_each (cells, rows)
        odbc_column_narrow(relation->columns, odbc_cell(cells, CELL_NAME), odbc_cell(cells, CELL_NARROW_TYPE));
    return true;
}

/* Returns a new array of the table's OdbcIndex structs, with the primary key first. */
static GPtrArray *list_indexes(Odbc *odbc, const OdbcRelation *relation, GError **error)
{
    enum { CELL_INDEX_NAME, CELL_COLUMN_NAME, CELL_CAN_BE_KEY, CELL_IS_SORTED };
    json_auto_t *parameters = name_parameters(relation);
    json_auto_t *rows = odbc_query(odbc, SQL_LIST_INDEXES, parameters, error);
    if (!rows)
        return NULL;

    GPtrArray *indexes = odbc_index_list_new();
    json_each (cells, rows) {
        IndexColumn column = {
            .index_name = odbc_cell(cells, CELL_INDEX_NAME),
            .column_name = odbc_cell(cells, CELL_COLUMN_NAME),
            .can_be_key = odbc_cell_is_true(cells, CELL_CAN_BE_KEY),
            .is_sorted = odbc_cell_is_true(cells, CELL_IS_SORTED),
        };
        odbc_index_list_add(indexes, &column);
    }
    return indexes;
}

/* Sets the relation's `indexed_columns` and, if one of its indexes is a key, the members that describe the key. */
static bool describe_indexes(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    g_autoptr(GPtrArray) indexes = list_indexes(odbc, relation, error);
    if (!indexes)
        return false;

    for (unsigned i = 0; i < indexes->len; i++) {
        const OdbcIndex *index = g_ptr_array_index(indexes, i);
        if (index->sorts_by_first)
            json_array_append(relation->indexed_columns, json_array_get(index->columns, 0));
    }

    const OdbcIndex *key = odbc_index_list_find_key(indexes, relation->columns);
    if (!key)
        return true;

    json_array_extend(relation->unique_key, key->columns);
    relation->key_is_exact = true;
    if (key->is_sorted)
        relation->key_index = g_strdup(key->name);
    return true;
}

bool catalog_mysql_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    if (!describe_kind(odbc, relation, error))
        return false;

    /* The columns come before the indexes, because a key may be an invisible column. */
    if (!catalog_mysql_describe_columns(odbc, relation, error))
        return false;
    return describe_indexes(odbc, relation, error);
}

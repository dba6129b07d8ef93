#include "worker/connectors/odbc/catalog_sqlite.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "worker/connectors/odbc/catalog_sqlite.sql.h"
#include "worker/connectors/odbc/index.h"

/* Returns a newly allocated text for OdbcRelation.identity, from the `path` of the database's file and the table's
 * `definition`. Stored checkpoints have a hash of it, so its form must not change. */
static char *build_identity(const char *path, const char *definition)
{
    /* Another file may have the same schema, and may even be given the inode of the one that it replaces, so its time
     * of birth is taken too. If the file cannot be examined, both stay 0. */
    struct statx file = {0};
    statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &file);

    return g_strdup_printf("%llu %lld.%u %s", file.stx_ino, file.stx_btime.tv_sec, file.stx_btime.tv_nsec, definition);
}

/* Sets the relation's `unique_key` to the columns of its first unique index that can be a key, if it has one. */
static bool find_unique_index(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    enum { CELL_INDEX_NAME, CELL_COLUMN_NAME, CELL_CAN_BE_KEY };
    json_auto_t *parameters = json_pack("[s]", relation->table);
    json_auto_t *rows = odbc_query(odbc, SQL_LIST_INDEXES, parameters, error);
    if (!rows)
        return false;

    g_autoptr(GPtrArray) indexes = odbc_index_list_new();
    json_each (cells, rows) {
        IndexColumn column = {
            .index_name = odbc_cell(cells, CELL_INDEX_NAME),
            .column_name = odbc_cell(cells, CELL_COLUMN_NAME),
            .can_be_key = odbc_cell_is_true(cells, CELL_CAN_BE_KEY),
        };
        odbc_index_list_add(indexes, &column);
    }

    const OdbcIndex *key = odbc_index_list_find_key(indexes, relation->columns);
    if (key)
        json_array_extend(relation->unique_key, key->columns);
    return true;
}

bool catalog_sqlite_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    enum { CELL_IS_TABLE, CELL_PATH, CELL_DEFINITION, CELL_PRIMARY_KEY_HAS_INDEX };
    json_auto_t *parameters = json_pack("[s]", relation->table);
    json_auto_t *rows = odbc_query(odbc, SQL_DESCRIBE_TABLE, parameters, error);
    if (!rows)
        return false;

    const json_t *cells = json_array_get(rows, 0);
    const char *path = odbc_cell(cells, CELL_PATH) ?: "";
    const char *definition = odbc_cell(cells, CELL_DEFINITION) ?: "";
    relation->is_table = odbc_cell_is_true(cells, CELL_IS_TABLE);
    relation->has_snapshots = true;
    relation->identity = build_identity(path, definition);

    if (json_array_size(relation->primary_key) == 0)
        return find_unique_index(odbc, relation, error);

    /* A primary key that has no index is the rowid, which is always an integer. Any other key may hold NULL, or both 1
     * and '1', which are the same as text. */
    relation->key_is_exact = !odbc_cell_is_true(cells, CELL_PRIMARY_KEY_HAS_INDEX);
    return true;
}

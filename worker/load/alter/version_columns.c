#include "worker/load/alter/version_columns.h"

#include "common/db/sql.h"
#include "worker/load/alter/rekey.h"
#include "worker/load/alter/version_columns.sql.h"

static const char DROPPED_NOTICE[] = "The table has lost the columns of its history, so all rows were read.";

/* What SQL_DESCRIBE_INDEXES finds. */
typedef struct {
    bool has_primary_key;
    bool has_index_by_time;
    bool has_index_of_current;
    char *narrow_index; /* a unique index that two versions of a row may break, or NULL */
    char *foreign_key;  /* one from the table to any other, or NULL */
} VersionIndexes;

static const Member INDEXES_MEMBERS[] = {
    {"has_primary_key", MEMBER_FLAG(VersionIndexes, has_primary_key)},
    {"has_index_by_time", MEMBER_FLAG(VersionIndexes, has_index_by_time)},
    {"has_index_of_current", MEMBER_FLAG(VersionIndexes, has_index_of_current)},
    {"narrow_index", MEMBER_TEXT(VersionIndexes, narrow_index)},
    {"foreign_key", MEMBER_TEXT(VersionIndexes, foreign_key)},
    {},
};
static const Codec INDEXES_CODEC = {"a table's indexes", sizeof(VersionIndexes), INDEXES_MEMBERS};

static void version_indexes_free(VersionIndexes *indexes)
{
    codec_free(&INDEXES_CODEC, indexes);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VersionIndexes, version_indexes_free)

bool version_columns_check(Table *table, GError **error)
{
    const TableLoad *load = table->load;
    if (table->has_versions && !route_keeps_history(load->route))
        return fail_setting(
            error, "into.mode",
            "is not history, but %s holds the history of its rows. Set it to history, or load another "
            "table. To give up the history, run this in the target: DELETE FROM %s WHERE " TABLE_VALID_TO
            " IS NOT NULL; ALTER TABLE %s DROP " TABLE_VALID_FROM ", DROP " TABLE_VALID_TO,
            load->label, load->table, load->table);

    TableRecord *record = &table->record;
    if (json_get(record->made, TABLE_VALID_TO) && !table->has_versions) {
        record->lost_rows = true;
        if (!record->next_notice)
            record->next_notice = g_strdup(DROPPED_NOTICE);
    }
    return true;
}

/* Adds the two columns. The rows that the table has are valid from `since`, which is SQL. */
static bool add_columns(Table *table, const char *since, GError **error)
{
    g_autofree char *sql = sql_template(SQL_ADD_COLUMNS, "table", table->load->table, "since", since);
    if (!db_script(table->load->db, sql, error))
        return fail_while(error, "adding the columns for mode: history");

    table->has_versions = true;
    return true;
}

bool version_columns_add(Table *table, GError **error)
{
    if (!route_keeps_history(table->load->route))
        return true;

    g_autofree char *moment = load_moment_sql(table->load);
    return add_columns(table, moment, error);
}

/* Makes versions of the rows of a table that has had another mode. */
static bool convert_table(Table *table, GError **error)
{
    const TableLoad *load = table->load;
    json_auto_t *landing = db_get_json(load->db, SQL_FIND_LAST_LANDING,
                                       DB_ARGS(load->session->installation, load->session->first_name), error);
    if (!landing)
        return false;

    if (!table_lock_out_readers(table, error))
        return false;
    if (!rekey_make_room_for_versions(table, error))
        return false;

    g_autofree char *since = sql_quote_literal(json_string_value(landing));
    if (!add_columns(table, since, error))
        return false;
    if (table->has_deleted_at && !table_exec(load, NULL, error, SQL_CLOSE_MARKED_ROWS))
        return false;

    if (!table->was_empty)
        json_array_append_new(load->session->notices,
                              json_sprintf("%s now keeps the history of its rows.", load->label));
    return true;
}

static bool check_constraints(const Table *table, const VersionIndexes *indexes, GError **error)
{
    const TableLoad *load = table->load;
    if (indexes->narrow_index)
        return fail_setting(error, "into.mode",
                            "is history, but the unique index %s has no room for two versions of a row. Drop it or its "
                            "constraint, or load another table",
                            indexes->narrow_index);

    /* A set follows the deletes of the table that the key refers to, which old versions would block or be lost to. */
    if (indexes->foreign_key && load->route->is_of_set)
        return fail_setting(error, "into.mode",
                            "is history, but %s has the foreign key %s, which old versions cannot meet. Drop it",
                            load->label, indexes->foreign_key);
    return true;
}

static bool build_indexes(Table *table, const Names *key, const VersionIndexes *indexes, GError **error)
{
    const TableLoad *load = table->load;
    g_autofree char *columns = sql_quote_idents(key);

    if (!indexes->has_index_by_time) {
        if (indexes->has_primary_key) {
            if (!table_exec(load, NULL, error, SQL_INDEX_BY_TIME, "key", columns))
                return false;
        } else {
            if (!table_lock_out_readers(table, error))
                return false;
            if (!rekey_add_primary_key(table, key, "", error))
                return false;
        }
    }

    if (indexes->has_index_of_current)
        return true;
    return table_exec(load, NULL, error, SQL_INDEX_CURRENT, "key", columns);
}

bool version_columns_ensure(Table *table, const Rows *rows, GError **error)
{
    const TableLoad *load = table->load;
    if (!route_keeps_history(load->route)) {
        json_object_del(table->record.made, TABLE_VALID_TO);
        return true;
    }

    if (!table->has_versions && !convert_table(table, error))
        return false;
    json_object_set_new(table->record.made, TABLE_VALID_TO, json_string("timestamp with time zone"));

    /* A JSON source that gave no rows has no columns, so only the last run can tell the key. */
    const Names *key = rows->columns ? rows->key : table->record.key;
    if (json_array_size(key) == 0)
        return true;

    json_auto_t *loaded = table_list_loaded(table, rows);
    json_auto_t *found = db_get_json(load->db, SQL_DESCRIBE_INDEXES, DB_ARGS(load->table, key, loaded), error);
    if (!found)
        return false;
    g_autoptr(VersionIndexes) indexes = codec_decode(&INDEXES_CODEC, found, error);
    if (!indexes)
        return false;

    if (!check_constraints(table, indexes, error))
        return false;
    if (!build_indexes(table, key, indexes, error))
        return fail_while(error, "indexing the versions of its rows");
    return true;
}

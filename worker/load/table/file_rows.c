#include "worker/load/table/file_rows.h"

#include "common/db/sql.h"
#include "worker/load/table/file_rows.sql.h"

static bool has_renamed_file(const json_t *positions)
{
    json_each_member (name, position, positions) {
        if (json_get(position, "was"))
            return true;
    }
    return false;
}

/* Has the rows of `table`, which has a file's name in the column `part`, follow the files that have been renamed. */
static bool follow_renames(const TargetSession *session, const char *table, const char *files, GError **error)
{
    g_autofree char *sql = sql_template(SQL_FOLLOW_RENAMES, "table", table, "files", files);
    return db_exec(session->db, sql, DB_ARGS(session->installation, session->first_name), error);
}

bool file_rows_list_files(const TargetSession *session, GError **error)
{
    /* The items of an accumulator are the files of the first stream. */
    Staging *staging = session->stagings->pdata[0];
    if (!staging->stream->has_files)
        return true;

    g_autofree char *positions_json = json_format(session->outcome->positions);
    g_autofree char *positions = sql_quote_literal(positions_json);
    staging->files = scratch_table_name(session);
    if (!target_exec(session, NULL, error, SQL_CREATE_FILES, "files", staging->files, "positions", positions))
        return false;

    /* Each new entry of the ledger, and each dead letter, looks its file up by number. */
    if (!target_exec(session, NULL, error, SQL_INDEX_FILES, "files", staging->files))
        return false;

    if (!has_renamed_file(session->outcome->positions))
        return true;
    if (!follow_renames(session, "tidemark_load.ledger", staging->files, error))
        return false;
    return follow_renames(session, "tidemark_load.dead_letter", staging->files, error);
}

/* Returns a new reference to the columns that a row's hash is made of: the key or, with none, all that are loaded. */
static Names *list_hashed_columns(const Rows *rows, const Table *table)
{
    if (json_array_size(rows->key))
        return json_incref(rows->key);
    return table_list_loaded(table, rows);
}

/* Returns SQL for the hash of `columns` in the row `alias`. Such hashes are stored, so the formulas must never
 * change. */
static char *columns_hash_sql(const Rows *rows, const Names *columns, const char *alias)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *values = sql_join_template(columns, pattern, ", ");
    if (json_array_size(rows->key) == 1)
        return sql_template(SQL_HASH_OF_VALUE, "value", values);
    return sql_template(SQL_HASH_OF_VALUES, "values", values);
}

/* Returns SQL for the hash that the ledger has of the row `alias`. */
static char *row_hash_sql(const Rows *rows, const Table *table, const char *alias)
{
    json_auto_t *columns = list_hashed_columns(rows, table);
    return columns_hash_sql(rows, columns, alias);
}

/* Returns a condition for the ledger's entries `l` that belong to the load's route. */
static char *is_own_entry_sql(const TableLoad *load)
{
    return sql_template(SQL_IS_OWN_ENTRY, "owner", load->owner);
}

/* Returns a query for the route's entries in the ledger: (tid, part, prints, arrived, is_reread). */
static char *entries_sql(const TableLoad *load)
{
    g_autofree char *is_own_entry = is_own_entry_sql(load);
    return sql_template(SQL_ENTRIES, "is_own_entry", is_own_entry, "files", load->staging->files);
}

/* Returns a query for the hashes that the run's files gave when they were last read. */
static char *old_hashes_sql(const TableLoad *load)
{
    g_autofree char *entries = entries_sql(load);
    return sql_template(SQL_OLD_HASHES, "entries", entries);
}

/* Sets `*rereads` if the run has read a file that gave rows before. If not, there is nothing to compare. */
static bool find_whether_rereading(const Rows *rows, bool *rereads, GError **error)
{
    *rereads = false;
    if (!rows->file_hashes)
        return true;

    g_autofree char *old_hashes = old_hashes_sql(rows->load);
    int64_t has_old_hashes;
    if (!table_exec(rows->load, &has_old_hashes, error, SQL_HAS_OLD_HASHES, "old_hashes", old_hashes))
        return false;

    *rereads = has_old_hashes;
    return true;
}

bool file_rows_rehash(const Rows *rows, const Table *table, const char *column, const char *new_value, GError **error)
{
    const TableLoad *load = rows->load;
    json_auto_t *hashed_columns = list_hashed_columns(rows, table);
    if (!load->staging->files || !json_has_text(hashed_columns, column))
        return true;

    /* List the hashed columns that the table has, and the value that each will have after the change. */
    json_auto_t *names = json_array();
    g_autoptr(GString) new_values = g_string_new(NULL);
    json_each (item, hashed_columns) {
        const char *name = json_string_value(item);
        if (!columns_find(table->columns, name))
            continue;

        g_autofree char *quoted_name = sql_quote_ident(name);
        const char *value = strcmp(name, column) == 0 ? new_value : quoted_name;
        json_array_append(names, item);
        sql_append(new_values, ", ", "%s AS %s", value, quoted_name);
    }

    g_autofree char *is_own_entry = is_own_entry_sql(load);
    g_autofree char *old_hash = columns_hash_sql(rows, names, "t");
    g_autofree char *new_hash = columns_hash_sql(rows, names, "s");
    return table_exec(load, NULL, error, SQL_REHASH, "is_own_entry", is_own_entry, "old_hash", old_hash, "new_hash",
                      new_hash, "new_values", new_values->str);
}

/* Clears the route's ledger if the table is missing or empty, since the rows that the ledger lists are then gone. */
static bool clear_ledger_of_empty_table(const TableLoad *load, const Table *table, GError **error)
{
    g_autofree char *is_empty = NULL;
    /* A write-back has no table. Its complete read may be for another system, which has none of the rows. */
    if (load_writes_back(load))
        is_empty = g_strdup(sql_boolean(run_is_complete_read(load->run)));
    else if (table->columns)
        is_empty = g_strdup_printf("NOT EXISTS (SELECT FROM %s)", load->table);
    else
        is_empty = g_strdup("true");

    g_autofree char *is_own_entry = is_own_entry_sql(load);
    return table_exec(load, NULL, error, SQL_CLEAR_LEDGER_IF_EMPTY, "is_own_entry", is_own_entry, "is_empty", is_empty);
}

bool file_rows_note(Rows *rows, const Table *table, GError **error)
{
    const TableLoad *load = rows->load;
    if (!load->staging->files)
        return true;

    rows->file_hashes = scratch_table_name(load->session);
    if (!clear_ledger_of_empty_table(load, table, error))
        return false;

    g_autofree char *hash = row_hash_sql(rows, table, "s");
    if (load_is_replay(load))
        return table_exec(load, NULL, error, SQL_HASH_REPLAYED_ROWS, "file_hashes", rows->file_hashes, "hash", hash,
                          "rows", rows->relation);

    /* A tombstone gives the table no row, so it gets no hash. */
    const char *is_live = json_get(rows->tags, ROWS_TOMBSTONE) ? "NOT " ROWS_TOMBSTONE : "true";

    /* The planner takes the hashing for cheaper than passing its results on, and would leave it to one core. */
    if (!db_script(load->db, "SET LOCAL parallel_tuple_cost = 0", error))
        return false;
    if (!table_exec(load, NULL, error, SQL_HASH_ROWS, "file_hashes", rows->file_hashes, "hash", hash, "rows",
                    rows->relation, "files", load->staging->files, "is_live", is_live))
        return false;
    return db_script(load->db, "SET LOCAL parallel_tuple_cost TO DEFAULT", error);
}

/* Returns a condition for the run's rows `s` that have a higher watermark than the table's row with the same key. */
static char *is_newer_than_table_sql(const Rows *rows)
{
    if (json_array_size(rows->traced_watermark) == 0)
        return g_strdup("false");

    g_autofree char *has_same_key = sql_join_template(rows->key, "t.{{name}} = s.{{name}}", " AND ");
    g_autofree char *is_higher = sql_join_template(rows->traced_watermark, "s.{{name}} > t.{{name}}", " OR ");
    return g_strdup_printf("EXISTS (SELECT FROM %s t WHERE %s AND (%s))", rows->load->table, has_same_key, is_higher);
}

void file_rows_note_outranked(Rows *rows, bool has_lost_corrections)
{
    if (has_lost_corrections && json_array_size(rows->traced_watermark) > 0 && !run_is_complete_read(rows->load->run))
        rows->may_have_lowered_watermark = true;
}

bool file_rows_drop_replaced(Rows *rows, const Table *table, GError **error)
{
    const TableLoad *load = rows->load;
    if (load_is_replay(load))
        return true;

    /* A write-back has no table, and so no watermarks to compare the rows with. */
    bool goes_by_files_alone = load_writes_back(load) && json_array_size(rows->traced_watermark) == 0;
    if (!table->columns && !goes_by_files_alone)
        return true;

    /* Where the rows of files that have gone are removed, such a file has no say in a row that is still given. */
    const Accumulator *merged = load->session->outcome->merged;
    bool has_read_all = run_is_complete_read(load->run) && !merged->is_partial && !merged->has_more;
    if (!rows->file_hashes || (has_read_all && route_removes_missing(load->route)))
        return true;

    bool rereads;
    if (!find_whether_rereading(rows, &rereads, error))
        return false;
    int64_t has_late_files;
    if (!table_exec(load, &has_late_files, error, SQL_HAS_LATE_FILES, "files", load->staging->files))
        return false;
    if (!rereads && !has_late_files)
        return true;

    g_autofree char *entries = entries_sql(load);
    g_autofree char *hash = row_hash_sql(rows, table, "s");
    g_autofree char *is_newer = is_newer_than_table_sql(rows);
    int64_t dropped;
    if (!table_exec(load, &dropped, error, SQL_DROP_REPLACED, "rows", rows->relation, "files", load->staging->files,
                    "entries", entries, "hash", hash, "is_newer", is_newer))
        return false;

    rows->count -= dropped;
    rows->superseded += dropped;
    file_rows_note_outranked(rows, rereads && dropped > 0);
    return true;
}

bool file_rows_find_corrections(const Rows *rows, const Table *table, Corrections *corrections, GError **error)
{
    bool rereads;
    if (!find_whether_rereading(rows, &rereads, error))
        return false;
    if (!rereads)
        return true;

    g_autofree char *old_hashes = old_hashes_sql(rows->load);
    g_autofree char *entries = entries_sql(rows->load);
    corrections->hashes = sql_template(SQL_CORRECTED_HASHES, "old_hashes", old_hashes, "entries", entries);
    corrections->row_hash = row_hash_sql(rows, table, "s");
    return true;
}

/* Makes the table `withdrawn`, of the hashes that the run's files gave before and no longer give, and counts them. */
static bool list_withdrawn(const Rows *rows, const char *withdrawn, int64_t *count, GError **error)
{
    /* A key is withdrawn only if it no longer comes at all. With no key, each copy of a row counts. */
    const char *except = json_array_size(rows->key) ? "EXCEPT" : "EXCEPT ALL";
    g_autofree char *old_hashes = old_hashes_sql(rows->load);
    return table_exec(rows->load, count, error, SQL_LIST_WITHDRAWN, "withdrawn", withdrawn, "old_hashes", old_hashes,
                      "except", except, "file_hashes", rows->file_hashes);
}

char *file_rows_find_withdrawn(const Rows *rows, const Table *table, const char *is_own, bool *needs_complete_read,
                               GError **error)
{
    const TableLoad *load = rows->load;
    bool rereads;
    if (!find_whether_rereading(rows, &rereads, error))
        return NULL;
    if (!rereads)
        return g_strdup("");

    const char *withdrawn = scratch_table_name(load->session);
    int64_t withdrawn_count;
    if (!list_withdrawn(rows, withdrawn, &withdrawn_count, error))
        return NULL;

    /* A key that another file gives too stays. Only a complete read can give its row that file's values. */
    int64_t spared_count = 0;
    if (withdrawn_count && json_array_size(rows->key)) {
        g_autofree char *entries = entries_sql(load);
        if (!table_exec(load, &spared_count, error, SQL_SPARE_KEYS_OF_OTHER_FILES, "withdrawn", withdrawn, "entries",
                        entries))
            return NULL;
    }
    *needs_complete_read = spared_count > 0;
    if (!withdrawn_count)
        return g_strdup("");

    g_autofree char *hash = row_hash_sql(rows, table, "t");
    return sql_template(SQL_IS_WITHDRAWN, "table", load->table, "withdrawn", withdrawn, "hash", hash, "is_own", is_own);
}

bool file_rows_drop_known(Rows *rows, const Table *table, GError **error)
{
    bool rereads;
    if (!find_whether_rereading(rows, &rereads, error))
        return false;
    if (!rereads)
        return true;

    g_autofree char *hash = row_hash_sql(rows, table, "s");
    g_autofree char *old_hashes = old_hashes_sql(rows->load);
    int64_t dropped;
    if (!table_exec(rows->load, &dropped, error, SQL_DROP_KNOWN, "rows", rows->relation, "hash", hash, "old_hashes",
                    old_hashes))
        return false;

    rows->count -= dropped;
    rows->unchanged += dropped;
    return true;
}

bool file_rows_write(const Rows *rows, bool are_withdrawn, bool has_removed_absent, GError **error)
{
    const TableLoad *load = rows->load;
    if (!rows->file_hashes)
        return true;

    g_autofree char *entries = entries_sql(load);
    if (has_removed_absent && !table_exec(load, NULL, error, SQL_FORGET_OTHER_FILES, "entries", entries))
        return false;
    return table_exec(load, NULL, error, SQL_WRITE_LEDGER, "entries", entries, "files", load->staging->files,
                      "file_hashes", rows->file_hashes, "keeps_old_hashes", sql_boolean(!are_withdrawn));
}

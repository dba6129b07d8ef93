#include "worker/connectors/postgres/log/log_follow.h"

#include "worker/connectors/postgres/log/log_follow.sql.h"

/* Returns a new `log_table` with all members but `doubtful_before`. */
static json_t *describe_catalog(const Log *log, const LogTable *table)
{
    return json_pack("{ss ss ss? ss? sO}", "era", log->plan->from->era, "membership", table->membership, "columns",
                     table->columns_hash, "types", table->types_hash, "files", table->files);
}

static bool has_altered_type(const LogTable *table, const json_t *known)
{
    return table->types_hash && !json_text_is(known, "types", table->types_hash);
}

/* Sets `*xid` to the first transaction id that has surely logged its values under the table's present types. */
static bool find_end_of_doubt(Db *db, const Log *log, const LogTable *table, int64_t *xid, GError **error)
{
    /* An era begins with a wait for all open writers. */
    *xid = 0;
    if (log->plan->begins_era)
        return true;

    const json_t *known = log_find_known(log, table);
    if (!has_altered_type(table, known)) {
        *xid = json_int(known, "doubtful_before");
        return true;
    }
    return db_get_integer(db, SQL_FIND_NEXT_XID, NULL, xid, error);
}

json_t *log_follow_describe(Db *db, const Log *log, const LogTable *table, GError **error)
{
    int64_t doubtful_before;
    if (!find_end_of_doubt(db, log, table, &doubtful_before, error))
        return NULL;

    json_t *described = describe_catalog(log, table);
    json_object_set_new(described, "doubtful_before", json_integer(doubtful_before));
    return described;
}

bool log_follow_is_unchanged(const Log *log, const LogTable *table, const json_t *known)
{
    json_auto_t *present = describe_catalog(log, table);
    json_each_member (name, value, present)
        if (!json_equal(value, json_object_get(known, name)))
            return false;
    return !log_find_changes(log, table) && !log_has_missed(log, table);
}

bool log_follow_doubts_values(const Log *log, const LogTable *table)
{
    if (!table->types_hash || log->plan->begins_era)
        return false;
    const json_t *known = log_find_known(log, table);
    if (has_altered_type(table, known))
        return true;

    /* A run that is cut leaves the snapshot as it was, so the doubt lasts to the end of the backlog. */
    g_auto(XidSnapshot) landed = xid_snapshot_parse(log->plan->from->snapshot);
    return landed.first_open_xid < (uint64_t)json_int(known, "doubtful_before");
}

/* Whether a partition is new since `known`, and may have had rows that were not logged. */
static bool is_new_and_used(const LogTable *table, const json_t *known, const char *partition)
{
    return json_has_text(table->used_partitions, partition) && !json_get(json_get(known, "files"), partition);
}

bool log_follow_admit_empty_partitions(Db *db, const Log *log, const LogTable *table, json_t *known, GError **error)
{
    json_auto_t *candidates = json_array();
    json_each (id, table->used_partitions)
        if (!json_get(json_get(known, "files"), json_string_value(id)))
            json_array_append(candidates, id);
    if (json_array_size(candidates) == 0)
        return true;

    /* Only a run that sees all changes up to now can tell that a partition has had none. */
    if (!log_require_snapshot(log, error))
        return false;
    json_auto_t *empty = db_get_json(db, SQL_LIST_EMPTY_PARTITIONS, DB_ARGS(candidates), error);
    if (!empty)
        return false;

    json_each (id, empty) {
        const char *partition = json_string_value(id);
        json_object_set(json_get(known, "files"), partition, json_get(table->files, partition));
    }
    return true;
}

/* Whether every partition of the last run is still there in the same file, and every new one has begun empty. */
static bool has_same_partitions(const LogTable *table, const json_t *known_files)
{
    json_each_member (id, file, known_files)
        if (!json_equal(file, json_get(table->files, id)))
            return false;

    json_each (id, table->used_partitions)
        if (!json_get(known_files, json_string_value(id)))
            return false;
    return true;
}

bool log_follow_has_new_file(const LogTable *table, const json_t *known)
{
    return !table->is_partitioned && !json_equal(json_get(known, "files"), table->files);
}

bool log_follow_may_be_rewritten(const LogTable *table, const json_t *known)
{
    /* ALTER TABLE changes both a column's entry in the catalog and the table's file. SET DEFAULT changes only the
     * first, and VACUUM FULL only the second. */
    return !json_text_is(known, "columns", table->columns_hash) && log_follow_has_new_file(table, known);
}

const char *log_follow_check_continuity(const Log *log, const LogTable *table, const json_t *known)
{
    if (!known)
        return "The table follows the log from now on, so all rows were read once.";
    if (!json_text_is(known, "era", log->plan->from->era) || log_has_missed(log, table))
        return "Runs have passed over changes of the table, as while it was paused, so all rows were read.";
    if (!json_text_is(known, "membership", table->membership))
        return "The table has been out of the publication, or has another replica identity, so all rows were read.";
    if (table->is_partitioned && !has_same_partitions(table, json_get(known, "files")))
        return "A partition has been attached, detached, emptied or rewritten, so all rows were read.";
    return NULL;
}

const char *log_follow_check_catalog(const Log *log, const LogTable *table, const json_t *known)
{
    const char *notice = log_follow_check_continuity(log, table, known);
    if (notice)
        return notice;
    if (log_follow_may_be_rewritten(table, known))
        return "The table has been altered and rewritten, so all rows were read.";
    return NULL;
}

/* Whether the rows that were sent in this form have all `columns`, each in its present place. The name alone would not
 * do, since another column may have had it. With a key, a generated column may be missing, since log_rows.h can read
 * such a row again. */
static bool has_columns(const PgoutputRelation *sent, const LogTable *table, const Names *columns, bool has_key)
{
    size_t place = 0;
    json_each (column, table->columns) {
        const char *name = json_string_value(column);
        bool is_left_out = json_has_text(table->generated_columns, name) && !json_has_text(sent->columns, name);
        bool is_usable = is_left_out ? has_key : json_equal(column, json_array_get(sent->columns, place));
        if (!is_usable && json_has_text(columns, name))
            return false;
        if (!is_left_out)
            place++;
    }
    return true;
}

/* Whether the old rows that were sent in this form tell which row is meant. */
static bool has_identity(const PgoutputRelation *sent, const Names *key)
{
    if (json_array_size(key) == 0)
        return sent->sends_whole_row;
    return json_has_all_texts(sent->identity, key);
}

const char *log_follow_check_identities(const LogTable *table, const TableChanges *changes, const Names *key)
{
    list_each (const PgoutputRelation, sent, changes->relations)
        if (!changes->has_only_inserts && !has_identity(sent, key))
            return "it has had another replica identity for a time";

    /* A partition that has come and gone between two runs is in neither's catalog. */
    list_each (const PgoutputRelation, partition, changes->partitions) {
        g_autofree char *id = g_strdup_printf("%u", partition->id);
        if (!json_get(table->files, id))
            return "it has lost a partition";
        if (!changes->has_only_inserts && !has_identity(partition, key))
            return "a partition has had another replica identity for a time";
    }
    return NULL;
}

const char *log_follow_check_changes(const Log *log, const LogTable *table, const Names *columns, const Names *key)
{
    const TableChanges *changes = log_find_changes(log, table);
    if (!changes)
        return NULL;
    if (changes->truncates->len > 0)
        return "it has been truncated";

    bool can_read_again = json_array_size(key) > 0 && !table->has_alterable_key;
    if (!can_read_again && log_follow_doubts_values(log, table))
        return "a type by which its rows are told apart has been altered";

    list_each (const PgoutputRelation, sent, changes->relations)
        if (!has_columns(sent, table, columns, json_array_size(key) > 0))
            return "it has had other columns for a time";

    /* Such a partition has been admitted because it is empty, and yet the log has rows for it. */
    list_each (const PgoutputRelation, partition, changes->partitions) {
        g_autofree char *id = g_strdup_printf("%u", partition->id);
        if (is_new_and_used(table, log_find_known(log, table), id))
            return "a new partition has been attached or emptied";
    }
    return log_follow_check_identities(table, changes, key);
}

#include "worker/connectors/postgres/log/log_follow.h"

json_t *log_follow_describe(const Log *log, const LogTable *table)
{
    return json_pack("{ss ss ss? sO}", "era", log->plan->from->era, "membership", table->membership, "columns",
                     table->columns_hash, "files", table->files);
}

bool log_follow_is_unchanged(const Log *log, const LogTable *table, const json_t *known)
{
    json_auto_t *present = log_follow_describe(log, table);
    return json_equal(present, known) && !log_find_changes(log, table) && !log_has_missed(log, table);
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

    list_each (const PgoutputRelation, sent, changes->relations)
        if (!has_columns(sent, table, columns, json_array_size(key) > 0))
            return "it has had other columns for a time";
    return log_follow_check_identities(table, changes, key);
}

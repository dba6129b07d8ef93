#include "worker/load/mirror/mirror.h"

#include "worker/load/mirror/mirror.sql.h"
#include "worker/load/mirror/mirror_deleted.h"
#include "worker/load/mirror/mirror_search.h"
#include "worker/load/transform/choose_policy.h"

static const char DAMAGE_NOTICE[] = "The table has been changed by someone else, so all rows were read.";

bool mirror_repair(Table *table, GError **error)
{
    /* Another writer of the table may have said what it has done. The detour outlives the record. */
    const char *notice = g_intern_string(table->record.next_notice) ?: DAMAGE_NOTICE;
    Detour detour = {DETOUR_READ, .depth = READ_ALL, .notice = notice, .is_damaged = true};
    return table_take_detour(table, detour, error);
}

/* Clears Search.key_is_unique if the table may take two of the source's keys for one, by a cast or a collation. */
static bool check_key_stays_unique(MirrorSearch *mirror, GError **error)
{
    if (!mirror->search.key_is_unique)
        return true;

    g_autoptr(GPtrArray) staged = columns_of_table(mirror->load->db, mirror->load->staging->table, error);
    if (!staged)
        return false;
    json_each_member (name, field, mirror->search.key) {
        const Column *column = columns_find(mirror->table->columns, name);
        const char *source_type = columns_find(staged, json_string_value(field))->type;
        if (strcmp(column->type, source_type) != 0 || column->has_loose_collation)
            mirror->search.key_is_unique = false;
    }
    return true;
}

/* Sets MirrorSearch.read_again. */
static bool count_read_again(MirrorSearch *mirror, GError **error)
{
    const Rows *rows = mirror->rows;
    if (!rows->columns)
        return true;

    if (mirror->policy->matching != MATCH_BY_KEY) {
        g_autofree char *range = mirror_search_read_range_sql(mirror);
        return table_exec(mirror->load, &mirror->read_again, error, SQL_COUNT_WHERE, "live", mirror->live, "condition",
                          range);
    }
    if (rows->count && !apply_count_known(mirror->table, rows, mirror->live, &mirror->read_again, error))
        return false;
    return check_key_stays_unique(mirror, error);
}

/* Whether the counts alone show that no row is gone. */
static bool do_counts_prove_no_delete(const MirrorSearch *mirror)
{
    const TableRecord *record = &mirror->table->record;
    if (record->source_rows == ROWS_UNKNOWN || mirror->policy->asks_before_deleting)
        return false;
    if (record->source_rows - mirror->unread != mirror->read_again)
        return false;
    if (mirror->policy->matching != MATCH_BY_KEY || !mirror->read_again)
        return true;

    /* A new row that has an unread row's key looks like that row read again, and could hide a delete. Only a key that
     * the source enforces rules that out, so one that a transform computes never does. */
    return mirror->search.key_is_unique;
}

bool mirror_find_deleted(Table *table, const Rows *rows, Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;
    if (run_is_complete_read(load->run) || !record->exists)
        return true;

    /* While the table followed deletes, nothing noted which of the source's rows it has had. */
    if (policy->remembers && record->source_rows != ROWS_UNKNOWN && !load->run->range)
        return mirror_search_read_everything(table, "The table no longer follows deletes, so all rows were read once.",
                                             error);
    if (!policy->follows_deletes)
        return true;
    if (load->run->plan->unread_detail == UNREAD_IGNORED)
        return mirror_search_read_everything(table, MIRROR_COMPLETE_READ_NOTICE, error);

    g_auto(MirrorSearch) mirror = {
        .load = load,
        .table = table,
        .rows = rows,
        .policy = policy,
        .search = search_choose(load),
        .unread = load->session->outcome->merged->unread,
        .live = table_live_rows_sql(table),
    };
    if (load->run->plan->unread_detail == UNREAD_DELETED)
        return mirror_deleted_find(&mirror, error);
    if (!count_read_again(&mirror, error))
        return false;

    bool is_proven = do_counts_prove_no_delete(&mirror);
    record->next_read = is_proven || record->source_rows == ROWS_UNKNOWN ? READ_COUNT : READ_LIST;
    if (!is_proven || load->run->plan->traits.may_miss_late_rows)
        return mirror_search_list(&mirror, error);

    /* With no key, the range that was read again must still be paired, since a row in it may have changed. */
    if (policy->matching != MATCH_BY_KEY && rows->columns)
        policy->suspects = mirror_search_read_range_sql(&mirror);
    return true;
}

/* Sets `*surplus` to how many more rows the table has than a complete read brought. */
static bool count_surplus(const Table *table, const Rows *rows, int64_t *surplus, GError **error)
{
    g_autofree char *live = table_live_rows_sql(table);
    if (!table_exec(table->load, surplus, error, SQL_COUNT_WHERE, "live", live, "condition", "true"))
        return false;
    *surplus -= rows->count - rows->tombstones;
    return true;
}

/* After a complete read: fails if a mirror lacks rows, and lets a table that has exactly the source's rows become one.
 */
static bool check_complete_read(Table *table, const Rows *rows, Policy *policy, GError **error)
{
    /* A rejected row may have left its old version in the table. */
    bool has_all_rows = !rows->rejected;
    int64_t surplus = 0;
    if (table->existed && !count_surplus(table, rows, &surplus, error))
        return false;

    if (policy->follows_deletes && surplus < 0)
        return fail(error, ERROR_DATA,
                    "the table has ended up with %" G_GINT64_FORMAT " rows fewer than the source gave. It may take two "
                    "keys for one, as by their collation, or a trigger or a cascade may remove rows",
                    -surplus);
    if (!policy->may_become_mirror)
        return true;

    if (surplus == 0 && has_all_rows) {
        policy->follows_deletes = true;
        policy->deletes = DELETES_EVERY_RUN;
    } else if (!table->record.exists) {
        json_array_append_new(table->load->session->notices,
                              json_sprintf("%s had other rows first, so rows that leave the source will stay in it. "
                                           "Set into.missing to delete, mark or keep.",
                                           table->load->label));
    }
    return true;
}

bool mirror_conclude(Table *table, const Rows *rows, Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;

    /* A range brings rows that the last count did not have. A replay brings only rows that it had. */
    if (load->run->range) {
        if (!record->exists)
            record->standing = policy_find_standing(table);
        if (!load_is_replay(load))
            record->source_rows = ROWS_UNKNOWN;
        return true;
    }

    bool is_checked = run_is_complete_read(load->run) && (policy->follows_deletes || policy->may_become_mirror);
    if (is_checked && !check_complete_read(table, rows, policy, error))
        return false;

    if (run_is_complete_read(load->run) || !policy->follows_deletes)
        record->next_read = READ_COUNT;
    g_clear_pointer(&record->next_notice, g_free);

    if (!policy->follows_deletes) {
        record->source_rows = ROWS_UNKNOWN;
        record->standing = policy_find_standing(table) == STANDING_FOREIGN ? STANDING_FOREIGN : STANDING_UNPROVEN;
        return true;
    }

    /* The log does not say how many rows the source has. A scan that follows it begins with a complete read. */
    if (!load->run->plan->traits.lists_deleted_rows)
        record->source_rows = load->session->outcome->merged->unread + read_outcome_count_rows(load->session->outcome);

    /* Marked rows are an archive, which must not go unasked if the setting is removed. */
    record->standing = policy->marks ? STANDING_UNPROVEN : STANDING_MIRROR;
    if (!table->other_writer)
        return true;

    /* The table holds none of the other installation's rows that are not this one's too. */
    return db_exec(load->db, SQL_FORGET_NAMESAKES,
                   DB_ARGS(load->session->installation, load->session->first_name, load->table), error);
}

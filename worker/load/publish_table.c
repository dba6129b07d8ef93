#include "worker/load/publish_table.h"

#include "worker/load/alter/alter.h"
#include "worker/load/alter/comments.h"
#include "worker/load/alter/excluded_paths.h"
#include "worker/load/alter/indexes.h"
#include "worker/load/alter/not_null.h"
#include "worker/load/alter/rekey.h"
#include "worker/load/alter/remask.h"
#include "worker/load/alter/retype.h"
#include "worker/load/alter/version_columns.h"
#include "worker/load/history/logged_states.h"
#include "worker/load/mirror/mirror.h"
#include "worker/load/mirror/mirror_deleted.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/transform/choose_policy.h"
#include "worker/load/transform/convert.h"
#include "worker/load/write_back/two_way.h"
#include "worker/load/write_back/two_way_ids.h"

static const char CASCADE_NOTICE[] = "A foreign key of the table may change other rows of it, so all rows were read.";

/* Whether the table is watched for others' writes; see damage.h. A stateless collection needs no watching, because it
 * repairs the table on every run. A range or a replay leaves the table as watched as it was. */
static bool is_watched(const Table *table, bool follows_deletes)
{
    const RunContext *run = table->load->run;
    if (run->range)
        return table->record.known_writes != NULL;
    return follows_deletes && run->plan->is_incremental;
}

/* Whether the table is damaged, and this run must turn into a complete read. A range or a replay cannot, and leaves the
 * repair to the next run. */
static bool must_repair(const Table *table)
{
    const RunContext *run = table->load->run;
    return table->record.lost_rows && !run_is_complete_read(run) && !run->range;
}

bool publish_table_check(Table *table, GError **error)
{
    if (!version_columns_check(table, error))
        return false;

    bool follows_deletes = table->load->run->plan->traits.is_table && policy_would_follow_deletes(table);
    if (!damage_check(table, is_watched(table, follows_deletes), error))
        return false;

    if (must_repair(table))
        return mirror_repair(table, error);
    return true;
}

/* Makes the table with its primary key: empty or, `from_rows`, by renaming the table that holds the rows. */
static bool create_table(Table *table, const Rows *rows, bool from_rows, GError **error)
{
    if (!table_create(table, rows, from_rows, error))
        return false;
    if (!version_columns_add(table, error))
        return false;

    g_autofree char *set_not_null = not_null_define(table, rows);
    return rekey_add_primary_key(table, rows->key, set_not_null, error);
}

/* Sets Policy.renames_rows. A first load is fastest if the rows stay as they lie, and their table takes the user's
 * table's name. */
static bool decide_on_renaming(const Table *table, PreparedRows *prepared, GError **error)
{
    const TableLoad *load = table->load;
    const Rows *rows = prepared->rows;
    bool has_plain_rows = rows->count && rows->columns->len && !json_get(rows->tags, ROWS_TOMBSTONE);
    if (table->existed || !has_plain_rows || !run_is_complete_read(load->run) || load->route->two_way)
        return true;

    return table_can_rename_from_staging(table, &prepared->policy.renames_rows, error);
}

/* Creates the table, or changes its columns, its key and its types to those of the rows. */
static bool fit_table(Table *table, const PreparedRows *prepared, GError **error)
{
    const Rows *rows = prepared->rows;
    if (!table->existed)
        return create_table(table, rows, false, error);

    if (!alter_fit_columns(table, rows->columns, error))
        return false;
    if (!rekey_begin(table, rows, error))
        return false;
    if (!remask_begin(table, rows, &prepared->policy, error))
        return false;
    return retype_columns(table, rows, &prepared->policy, error);
}

PreparedRows *publish_table_prepare(Table *table, const Table *checked, GError **error)
{
    damage_carry_over(table, checked);
    if (!not_null_confirm(table->load, error))
        return NULL;
    g_autoptr(PreparedRows) prepared = pipeline_select(PIPELINE_PUBLISH, table, table->record.fields, error);
    if (!prepared)
        return NULL;

    /* A dead letter has not landed, so it need not be looked for in the table. Only one that a transformer turns into
     * several rows can have landed in part. */
    Policy *policy = &prepared->policy;
    if (load_is_replay(table->load) && policy->matching == MATCH_BY_COUNT && !prepared->rows->added)
        policy->matching = MATCH_NONE;

    /* Rows that become the table are converted only if renaming them as they are has failed. */
    if (!decide_on_renaming(table, prepared, error))
        return NULL;
    if (policy->renames_rows)
        return g_steal_pointer(&prepared);

    /* A JSON source that gave no rows has no columns yet, so there is nothing to create or to fit. */
    if (prepared->rows->columns && !fit_table(table, prepared, error))
        return NULL;
    if (!prepared->rows->columns && table->existed && !remask_begin(table, prepared->rows, policy, error))
        return NULL;
    if (!pipeline_convert(prepared, error))
        return NULL;
    return g_steal_pointer(&prepared);
}

/* Tries to make the staging table itself the user's table, and sets `*is_renamed` if that has worked. Nobody has looked
 * for a key that is missing or repeated. Building the primary key does so at no cost, and mostly finds none. */
static bool try_renaming_staging(Table *table, Rows *rows, bool *is_renamed, GError **error)
{
    Db *db = table->load->db;
    *is_renamed = false;

    bool needs_no_conversion;
    if (!staging_matches_table(rows, rows->columns, &needs_no_conversion, error))
        return false;
    if (!needs_no_conversion || !json_array_size(rows->key))
        return true;

    /* Any error of the try is dropped. The slower way then meets it again, and can say which row is at fault. */
    if (!db_exec(db, "SAVEPOINT adopting", NULL, error))
        return false;
    if (file_rows_note(rows, table, NULL) && dead_letters_store(rows, NULL) && create_table(table, rows, true, NULL)) {
        *is_renamed = true;
        return db_exec(db, "RELEASE adopting", NULL, error);
    }

    g_clear_pointer(&table->columns, g_ptr_array_unref);
    return db_script(db, "ROLLBACK TO adopting; RELEASE adopting", error);
}

/* Makes the user's table by renaming staging or, failing that, a converted copy of it. */
static bool rename_rows_into_place(Table *table, Rows *rows, ApplyCounts *counts, GError **error)
{
    if (!dead_letters_remove_all(rows, error))
        return false;
    if (!convert_tidy_staging(rows, error))
        return false;
    bool is_renamed;
    if (!try_renaming_staging(table, rows, &is_renamed, error))
        return false;

    if (!is_renamed) {
        if (!convert_rows(rows, table, true, error))
            return false;
        if (!dead_letters_store(rows, error))
            return false;
        if (!create_table(table, rows, true, error))
            return false;
    }

    counts->inserted = rows->count;
    if (!version_columns_ensure(table, rows, error))
        return false;
    return alter_ensure_deleted_at(table, error);
}

/* Deletes, updates and inserts the table's rows, and finishes the changes to its types and its key. */
static bool change_rows(Table *table, Rows *rows, Policy *policy, ApplyCounts *counts, GError **error)
{
    if (!alter_ensure_deleted_at(table, error))
        return false;
    if (!version_columns_ensure(table, rows, error))
        return false;

    /* A version that still had a newly excluded path would differ from the run's row, and be closed. */
    if (policy->has_new_settings && policy->keeps_history && !excluded_paths_clear(table, error))
        return false;

    if (!mirror_find_deleted(table, rows, policy, error))
        return false;
    if (!logged_states_apply(table, rows, policy, counts, error))
        return false;
    if (!two_way_ids_require_complete_read(table, error))
        return false;

    bool is_applied;
    if (two_way_is_active(rows))
        is_applied = two_way_apply(policy, table, rows, counts, error);
    else
        is_applied = apply_to_table(policy, table, rows, "true", counts, error);
    if (!is_applied)
        return false;
    if (counts->has_met_damage)
        return mirror_repair(table, error);
    if (!mirror_deleted_check_keys(table, rows, policy, counts, error))
        return false;

    /* Only a complete read has the source's values for the rows that a foreign key has changed. */
    if (counts->may_have_changed_others && policy->follows_deletes && !run_is_complete_read(table->load->run)) {
        Detour detour = {.kind = DETOUR_READ, .depth = READ_ALL, .notice = CASCADE_NOTICE};
        return table_take_detour(table, detour, error);
    }

    if (rows->columns && !alter_clear_abandoned(table, rows, policy, error))
        return false;
    if (policy->has_new_settings && !policy->keeps_history && !excluded_paths_clear(table, error))
        return false;
    if (!remask_finish(table, rows, policy, error))
        return false;
    if (!retype_finish(table, error))
        return false;
    return rekey_finish(table, rows, error);
}

static bool merge_into_table(Table *table, Rows *rows, Policy *policy, ApplyCounts *counts, GError **error)
{
    /* Old dead letters go first, so that a row that is rejected again is stored only once. */
    if (!dead_letters_remove_outdated(rows, policy, error))
        return false;

    bool table_exists = table->columns != NULL;
    if (table_exists && !change_rows(table, rows, policy, counts, error))
        return false;
    return dead_letters_store(rows, error);
}

/* Once the rows are in the table, gives it what else its source has. */
static bool follow_definitions(Table *table, const Rows *rows, GError **error)
{
    if (!not_null_find_pending(table, rows, error))
        return false;
    if (!comments_follow(table, rows, error))
        return false;
    return indexes_build(table, rows, error);
}

static int64_t count_deleted(const ApplyCounts *counts)
{
    return counts->deleted_by_tombstone + counts->deleted_as_missing;
}

static int64_t count_changed(const ApplyCounts *counts)
{
    return counts->inserted + counts->updated + count_deleted(counts);
}

/* Notes how the table's rows are now, so that the next run can tell whether someone else has changed them. */
static bool note_rows(Table *table, const Policy *policy, const ApplyCounts *counts, GError **error)
{
    const TableLoad *load = table->load;
    bool has_users_sql = load->collection->before_sql != NULL;
    bool watches = is_watched(table, policy->follows_deletes);

    /* If nothing has touched the table, the scan of publish_table_check() still holds. */
    bool is_untouched =
        !count_changed(counts) && !table->is_altered && !has_users_sql && !run_is_complete_read(load->run);
    if (watches && is_untouched && table->record.known_writes)
        return true;

    int64_t growth = counts->inserted + counts->unmarked - count_deleted(counts);
    bool knows_marks = !policy->marks || (table->notes_own_writes && counts->unmarked != ROWS_UNKNOWN);
    bool knows_growth = knows_marks && !has_users_sql;
    return damage_note_changes(table, watches, knows_growth ? &growth : NULL, error);
}

static bool update_record(Table *table, const Rows *rows, Policy *policy, const ApplyCounts *counts, GError **error)
{
    if (!mirror_conclude(table, rows, policy, error))
        return false;
    if (run_is_complete_read(table->load->run))
        table->record.lost_rows = false;
    two_way_ids_note_images(table, rows);

    /* The table may have changed by more than this run has done to it, as through a cascade. */
    if (!note_rows(table, policy, counts, error))
        return false;
    if (must_repair(table) && table->record.exists)
        return mirror_repair(table, error);

    remask_note(table);
    return table_save(table, rows, error);
}

/* Accounts for every row that the run has read. Those of other streams count as skipped, as do those that a route's
 * match leaves to other routes. */
static TableCounts *account_for_rows(const Table *table, const Rows *rows, const ApplyCounts *applied)
{
    const TableLoad *load = table->load;
    const Staging *staging = load->staging;
    int64_t rows_of_stream = staging->rows + staging->discarded_rows + staging->invalid_rows;
    int64_t rows_of_other_streams = read_outcome_count_rows(load->session->outcome) - rows_of_stream;

    TableCounts *counts = table_counts_new();
    counts->table = g_strdup(load->label);
    counts->added = rows->added;

    /* A row's logged states and the row itself may each have made a version, which is still one row written. */
    counts->written = MIN(applied->inserted + applied->updated + applied->deleted_by_tombstone, rows->count);
    counts->unchanged = rows->unchanged + rows->count - counts->written;
    counts->skipped = rows->skipped + rows_of_other_streams;
    counts->superseded = rows->superseded + staging->discarded_rows;
    counts->rejected = rows->rejected;
    counts->deleted = count_deleted(applied);
    counts->is_unmade = !table->columns;
    return counts;
}

bool publish_table_apply(Table *table, PreparedRows *prepared, TableOutcome *outcome, GError **error)
{
    Rows *rows = prepared->rows;
    Policy *policy = &prepared->policy;
    ApplyCounts applied = {0};

    bool is_applied;
    if (policy->renames_rows)
        is_applied = rename_rows_into_place(table, rows, &applied, error);
    else
        is_applied = merge_into_table(table, rows, policy, &applied, error);
    if (!is_applied)
        return false;

    if (table->columns && rows->columns && !follow_definitions(table, rows, error))
        return false;
    if (!file_rows_write(rows, !rows->rejected, policy->removes_absent && !rows->rejected, error))
        return false;
    if (table->columns && !update_record(table, rows, policy, &applied, error))
        return false;

    *outcome = (TableOutcome){
        .counts = account_for_rows(table, rows, &applied),
        .changed = count_changed(&applied),
        .wants_second_read = applied.wants_second_read || rows->may_have_lowered_watermark,
        .deletes = policy->deletes,
    };
    return true;
}

bool publish_table_note_users_sql(const TableLoad *load, const int64_t *growth, GError **error)
{
    g_autoptr(Table) table = table_describe(load, error);
    if (!table)
        return false;
    if (!table->record.known_writes)
        return true;

    if (!damage_note_changes(table, true, growth, error))
        return false;
    return table_record_write(load, &table->record, error);
}

#include "worker/load/publish_table.h"

#include "worker/load/alter/alter.h"
#include "worker/load/alter/rekey.h"
#include "worker/load/alter/retype.h"
#include "worker/load/mirror/mirror.h"
#include "worker/load/table/damage.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/seen_rows.h"
#include "worker/load/transform/select_rows.h"
#include "worker/load/write_back/two_way.h"

static const char CASCADE_NOTICE[] = "A foreign key of the table may change other rows of it, so all rows were read.";

/* Whether the table is watched for others' writes. A stateless collection repairs it on every run anyway. */
static bool is_watched(const Table *target, bool follows_deletes)
{
    const TargetSession *load = target->load;
    if (json_get(load->order, "range"))
        return target->record.known_writes != NULL;
    return follows_deletes && json_flag(load->plan, "incremental");
}

/* A range or a replay cannot repair the table, and leaves that to the next run. */
static bool must_repair(const Table *target)
{
    const TargetSession *load = target->load;
    return target->record.lost_rows && !run_is_complete_read(load) && !json_get(load->order, "range");
}

bool publish_table_check(Table *target, GError **error)
{
    bool follows_deletes = json_flag(target->load->plan, "is_table") && policy_would_follow_deletes(target);
    if (!damage_check(target, is_watched(target, follows_deletes), error))
        return false;
    return must_repair(target) ? mirror_repair(target, error) : true;
}

static bool create_table(Table *target, const Rows *rows, bool adopts, GError **error)
{
    if (!target_create(target, rows, adopts, error))
        return false;
    return rekey_add_primary_key(target, rows, error);
}

/* Building the primary key looks for a key that is missing or repeated at no cost, and mostly finds none. */
static bool try_adopting_staging(Table *target, Rows *rows, bool *is_adopted, GError **error)
{
    Db *db = target->load->db;
    bool is_fit;
    *is_adopted = false;
    if (!staging_matches_table(rows, rows->columns, &is_fit, error))
        return false;
    if (!is_fit || !json_array_size(rows->key))
        return true;

    if (!db_exec(db, "SAVEPOINT adopting", NULL, error))
        return false;
    *is_adopted =
        ledger_note(rows, target, NULL) && dead_letters_store(rows, NULL) && create_table(target, rows, true, NULL);
    if (*is_adopted)
        return true;

    g_clear_pointer(&target->columns, g_ptr_array_unref);
    return db_exec(db, "ROLLBACK TO adopting", NULL, error);
}

/* A first load is fastest where the rows stay as they lie, and their table takes the target's name. */
static bool adopt_rows(Table *target, Rows *rows, ApplyCounts *applied, GError **error)
{
    bool is_adopted;
    if (!letters_forget(rows, error))
        return false;
    if (!try_adopting_staging(target, rows, &is_adopted, error))
        return false;

    if (!is_adopted) {
        if (!convert_rows(rows, target, true, error))
            return false;
        if (!dead_letters_store(rows, error))
            return false;
        if (!create_table(target, rows, true, error))
            return false;
    }
    applied->inserted = rows->count;
    return alter_ensure_mark(target, error);
}

static bool fit_table(const Policy *policy, Table *target, const Rows *rows, GError **error)
{
    if (!target->existed)
        return create_table(target, rows, false, error);

    if (!alter_fit_columns(target, rows->columns, error))
        return false;
    if (!rekey_begin(target, rows, error))
        return false;
    return retype_columns(target, rows, policy, error);
}

static bool change_table(Policy *policy, Table *target, Rows *rows, ApplyCounts *applied, GError **error)
{
    if (!alter_ensure_mark(target, error))
        return false;
    if (!mirror_find_deleted(target, rows, policy, error))
        return false;
    if (!twin_apply(policy, target, rows, applied, error))
        return false;

    if (applied->may_have_changed_others && policy->follows_deletes && !run_is_complete_read(target->load)) {
        Detour detour = {DETOUR_READ, .depth = READ_ALL, .notice = CASCADE_NOTICE};
        return target_take_detour(target, detour, error);
    }

    if (rows->columns && !alter_clear_abandoned(target, rows, policy, error))
        return false;
    if (!retype_finish(target, error))
        return false;
    return rekey_finish(target, rows, error);
}

static bool merge_rows(Policy *policy, Table *target, Rows *rows, ApplyCounts *applied, GError **error)
{
    /* A JSON source that gave no rows has no columns yet, so there is nothing to create or convert. */
    if (rows->columns) {
        if (!fit_table(policy, target, rows, error))
            return false;
        if (!convert_rows(rows, target, false, error))
            return false;
    }

    /* Old dead letters go first, so that a row that is rejected again is stored only once. */
    if (!dead_letters_remove_outdated(rows, policy, error))
        return false;
    if (target->columns && !change_table(policy, target, rows, applied, error))
        return false;
    return dead_letters_store(rows, error);
}

static bool check_adoption(const Table *target, const Rows *rows, bool *adopts, GError **error)
{
    const TargetSession *load = target->load;
    *adopts = false;
    bool has_plain_rows = rows->count && rows->columns->len && !json_get(rows->tags, ROWS_TOMBSTONE);
    if (target->existed || !has_plain_rows || !run_is_complete_read(load) || json_get(load->into, "twin"))
        return true;
    return table_can_rename_from_staging(target, adopts, error);
}

static bool move_rows(Policy *policy, Table *target, Rows *rows, ApplyCounts *applied, GError **error)
{
    if (!seen_drop_rows(rows, policy, error))
        return false;
    if (!route_rows(rows, policy, error))
        return false;

    /* Only a letter that becomes several rows can have landed in part. */
    if (load_is_replay(target->load) && policy->matching == MATCH_BY_COUNT && !rows->added)
        policy->matching = MATCH_NONE;

    bool adopts;
    if (!check_adoption(target, rows, &adopts, error))
        return false;
    if (!(adopts ? adopt_rows(target, rows, applied, error) : merge_rows(policy, target, rows, applied, error)))
        return false;
    return ledger_write(rows, !rows->rejected, error);
}

static int64_t count_changed(const ApplyCounts *applied)
{
    return applied->inserted + applied->updated + applied->buried + applied->absent;
}

static bool update_record(Policy *policy, Table *target, const Rows *rows, const ApplyCounts *applied, GError **error)
{
    const TargetSession *load = target->load;
    if (!mirror_conclude(target, rows, policy, error))
        return false;
    if (run_is_complete_read(load))
        target->record.lost_rows = false;

    bool has_users_sql = json_get(load->settings, "before") != NULL;
    bool is_untouched = !count_changed(applied) && !target->is_altered && !has_users_sql && !run_is_complete_read(load);
    bool watches = is_watched(target, policy->follows_deletes);
    bool is_noted = watches && is_untouched && target->record.known_writes;

    int64_t growth = applied->inserted - applied->buried - applied->absent;
    bool knows_growth = !policy->marks && !has_users_sql;
    if (!is_noted && !damage_note_changes(target, watches, knows_growth ? &growth : NULL, error))
        return false;
    if (must_repair(target) && target->record.exists)
        return mirror_repair(target, error);
    return target_save(target, rows, error);
}

static json_t *describe_counts(const Table *target, const Staged *staged, const Rows *rows, const ApplyCounts *applied)
{
    json_int_t written = applied->inserted + applied->updated + applied->buried;
    json_t *counts = json_pack("{ss sb}", "table", target->load->label, "is_unmade", !target->columns);
    json_object_set_new(counts, "added", json_integer(rows->added));
    json_object_set_new(counts, "written", json_integer(written));
    json_object_set_new(counts, "unchanged", json_integer(rows->unchanged + rows->count - written));
    json_object_set_new(counts, "skipped", json_integer(rows->skipped));
    json_object_set_new(counts, "superseded", json_integer(rows->superseded + staged->voided));
    json_object_set_new(counts, "rejected", json_integer(rows->rejected));
    json_object_set_new(counts, "deleted", json_integer(applied->buried + applied->absent));
    return counts;
}

bool publish_table(Table *target, const Table *checked, const Staged *staged, TableOutcome *outcome, GError **error)
{
    damage_carry_over(target, checked);
    g_autoptr(Rows) rows = rows_new(target->load, staged->count, target->record.fields);
    if (!letters_take_faults(rows, staged->faults, error))
        return false;

    g_auto(Policy) policy = {0};
    ApplyCounts applied = {0};
    if (!policy_choose(target, &policy, error))
        return false;
    if (!move_rows(&policy, target, rows, &applied, error))
        return false;
    if (target->columns && !update_record(&policy, target, rows, &applied, error))
        return false;

    *outcome = (TableOutcome){
        .counts = describe_counts(target, staged, rows, &applied),
        .changed = count_changed(&applied),
        .wants_second_read = applied.wants_second_read,
        .deletes = policy.deletes,
    };
    return true;
}

bool publish_table_note_users_sql(const TargetSession *load, GError **error)
{
    g_autoptr(Table) target = target_describe(load, error);
    if (!target)
        return false;
    if (!target->record.known_writes)
        return true;

    if (!damage_note_changes(target, true, NULL, error))
        return false;
    return table_record_write(load, &target->record, error);
}

#include "worker/task/set/land_together.h"

#include "common/base/breakpoint.h"
#include "common/db/sqlstate.h"
#include "worker/load/core/receipt.h"
#include "worker/task/set/land_group.h"
#include "worker/task/set/set_after.h"

static void table_detour_clear(void *data)
{
    TableDetour *taken = data;
    g_clear_pointer(&taken->detour.columns, g_ptr_array_unref);
}

static bool land_all_groups(LandingTry *try, GError **error)
{
    g_autoptr(GPtrArray) groups = table_groups_find(try->tables, error);
    if (!groups)
        return false;

    list_each (const TableGroup, group, groups)
        if (!land_group(try, group, error))
            return false;
    return true;
}

/* Does all the work of the transaction, for `group` or else for the whole set. It is to be committed only if no table
 * has taken a detour. */
static bool land_tables(LandingTry *try, const TableGroup *group, PublishResult *result, GError **error)
{
    const TargetSession *session = try->tables->session;
    if (!publish_run_users_sql(session, session->run->collection->before_sql, "before", error))
        return false;

    bool has_landed = group ? land_group(try, group, error) : land_all_groups(try, error);
    if (!has_landed)
        return false;
    if (try->detours->len > 0)
        return true;

    if (!set_run_after(try->tables, group ? group->indexes : NULL, error))
        return false;
    result->wants_second_read = try->wants_second_read;
    return group || receipt_write(session, result, NULL, error);
}

/* Rolls the try back, and does what its detours have asked for. Sets `needs_new_plan` in `result` if one asks so. */
static bool follow_detours(const LandingTry *try, PublishResult *result, GError **error)
{
    if (!db_script(try->tables->session->db, "ROLLBACK", error))
        return false;

    for (unsigned i = 0; i < try->detours->len; i++) {
        const TableDetour *taken = &g_array_index(try->detours, TableDetour, i);
        g_autoptr(StagedTable) table = staged_table_open(try->tables, taken->index, error);
        if (!table)
            return false;

        const TableLoad *load = target_first_load(table->task->session);
        if (!publish_follow_detour(load, &taken->detour, try->publish->altered_tables, error))
            return table_task_blame(table->task, error);
        result->needs_new_plan |= taken->detour.kind == DETOUR_READ;
    }

    g_array_set_size(try->detours, 0);
    return true;
}

/* Tries the publishing transaction, and again after tables have been altered. */
static PublishResult *try_until_done(LandingTry *try, const TableGroup *group, GError **error)
{
    const TargetSession *session = try->tables->session;
    for (;;) {
        if (!publish_begin(session, error))
            return NULL;
        g_autoptr(Receipt) receipt = receipt_lock(session, error);
        if (!receipt)
            return NULL;
        if (receipt_is_for(receipt, session->run->staging_name))
            return g_steal_pointer(&receipt->counts);

        g_autoptr(PublishResult) result = publish_result_new();
        bool has_landed = land_tables(try, group, result, error);
        if (try->detours->len == 0) {
            breakpoint("publish.applied");
            if (!has_landed || !db_commit(session->db, error))
                return NULL;
            return g_steal_pointer(&result);
        }

        /* An error after a detour may be due to the table that is missing from the try. A real one comes again. */
        g_clear_error(error);
        if (!follow_detours(try, result, error))
            return NULL;
        if (result->needs_new_plan)
            return g_steal_pointer(&result);
    }
}

/* Replaces the error with which PostgreSQL says that its lock table is full. */
static void explain_full_lock_table(const StagedTables *tables, GError **error)
{
    if (!error || !error_has_sqlstate(*error, SQLSTATE_OUT_OF_MEMORY))
        return;

    g_autoptr(GError) cause = g_steal_pointer(error);
    error_set(error, ERROR_CONFIG,
              "the target has no room to lock %zu tables in one transaction. Raise its max_locks_per_transaction, or "
              "set land: each to give every table a transaction of its own. PostgreSQL said: %s",
              json_array_size(tables->positions), cause->message);
}

static PublishResult *land(const StagedTables *tables, const TableGroup *group, bool keeps_keys, GError **error)
{
    g_auto(Publish) publish = publish_new(tables->session);
    publish.is_shared = true;
    g_autoptr(GArray) detours = g_array_new(false, false, sizeof(TableDetour));
    g_array_set_clear_func(detours, table_detour_clear);

    LandingTry try = {.tables = tables, .publish = &publish, .detours = detours, .keeps_keys = keeps_keys};
    PublishResult *result = try_until_done(&try, group, error);
    if (result && !result->needs_new_plan)
        publish_finish(tables->session, &publish);
    return result;
}

PublishResult *land_together(const StagedTables *tables, GError **error)
{
    PublishResult *result = land(tables, NULL, false, error);
    if (!result)
        explain_full_lock_table(tables, error);
    return result;
}

PublishResult *land_group_apart(const StagedTables *tables, const TableGroup *group, GError **error)
{
    return land(tables, group, false, error);
}

PublishResult *land_member_apart(const StagedTables *tables, const TableGroup *group, size_t index, GError **error)
{
    g_autoptr(GArray) indexes = g_array_new(false, false, sizeof(size_t));
    g_array_append_val(indexes, index);
    TableGroup member = {.indexes = indexes, .keys = group->keys, .exposed = group->exposed};
    return land(tables, &member, true, error);
}

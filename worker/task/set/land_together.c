#include "worker/task/set/land_together.h"

#include "common/base/breakpoint.h"
#include "common/db/sqlstate.h"
#include "worker/load/core/receipt.h"
#include "worker/load/publish.h"

/* A detour that a table has taken in the present try. */
typedef struct {
    size_t index; /* of the table, for staged_table_open() */
    Detour detour;
} TableDetour;

static void table_detour_clear(void *data)
{
    TableDetour *taken = data;
    g_clear_pointer(&taken->detour.columns, g_ptr_array_unref);
}

typedef struct {
    const StagedTables *tables;
    Publish *publish; /* its session is that of each table in turn */
    GArray *detours;  /* of TableDetour */
} Try;

/* Lands one table in the open transaction, or notes its detour. */
static bool land_table(Try *try, size_t index, PublishResult *result, GError **error)
{
    g_autoptr(StagedTable) table = staged_table_open(try->tables, index, error);
    if (!table)
        return false;

    Publish *publish = try->publish;
    publish->session = table->task->session;
    publish->detour = (Detour){.kind = DETOUR_NONE};
    g_autoptr(PublishResult) landed = publish_in_transaction(publish, error);
    if (landed) {
        result->wants_second_read |= landed->wants_second_read;
        return true;
    }

    if (publish->detour.kind == DETOUR_NONE) {
        error_add_context(error, "publishing to %s", target_first_load(table->task->session)->label);
        return table_task_blame(table->task, error);
    }

    /* A detour ends its table's try with an error, which is no failure. */
    g_clear_error(error);
    TableDetour taken = {.index = index, .detour = publish->detour};
    g_array_append_val(try->detours, taken);
    return true;
}

/* Runs the set's `after`, and notes in each table's record what that has done to it. */
static bool run_after(const StagedTables *tables, GError **error)
{
    const Names *statements = tables->task->run->collection->after_sql;
    if (!statements)
        return true;
    if (!publish_run_users_sql(tables->session, statements, "after", error))
        return false;

    for (size_t index = 0; index < json_array_size(tables->positions); index++) {
        g_autoptr(StagedTable) table = staged_table_open(tables, index, error);
        if (!table)
            return false;
        if (!publish_note_users_sql(table->task->session, error))
            return table_task_blame(table->task, error);
    }
    return true;
}

/* Does all the work of the publishing transaction. It is to be committed only if no table has taken a detour. */
static bool land_tables(Try *try, PublishResult *result, GError **error)
{
    const StagedTables *tables = try->tables;
    const TargetSession *session = tables->session;
    if (!publish_run_users_sql(session, session->run->collection->before_sql, "before", error))
        return false;

    for (size_t index = 0; index < json_array_size(tables->positions); index++)
        if (!land_table(try, index, result, error))
            return false;
    if (try->detours->len > 0)
        return true;

    if (!run_after(tables, error))
        return false;
    return receipt_write(session, result, NULL, error);
}

/* Rolls the try back, and does what its detours have asked for. Sets `needs_new_plan` in `result` if one asks so. */
static bool follow_detours(const Try *try, PublishResult *result, GError **error)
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
static PublishResult *try_until_done(Try *try, GError **error)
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
        bool has_landed = land_tables(try, result, error);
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

PublishResult *land_together(const StagedTables *tables, GError **error)
{
    g_auto(Publish) publish = publish_new(tables->session);
    publish.is_shared = true;
    g_autoptr(GArray) detours = g_array_new(false, false, sizeof(TableDetour));
    g_array_set_clear_func(detours, table_detour_clear);

    Try try = {.tables = tables, .publish = &publish, .detours = detours};
    PublishResult *result = try_until_done(&try, error);
    if (!result) {
        explain_full_lock_table(tables, error);
        return NULL;
    }

    if (!result->needs_new_plan)
        publish_analyze(tables->session, publish.changed_rows);
    return result;
}

#include "worker/task/set/land_each.h"

#include "worker/load/core/receipt.h"
#include "worker/load/publish.h"

/* The run's error gives the reasons of this many tables, and counts the rest. */
enum { MAX_REASONS = 3 };

/* What has become of the tables so far. */
typedef struct {
    PublishResult *result;
    GError *setback;  /* the first error that another try may mend; or NULL */
    int failed_count; /* of the tables that cannot land */
    GString *reasons;
    GString *names; /* of the tables that have a reason */
} Progress;

static void progress_clear(Progress *progress)
{
    publish_result_free(progress->result);
    g_clear_error(&progress->setback);
    g_string_free(progress->reasons, true);
    g_string_free(progress->names, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_clear)

/* Notes that a table has not landed. An error with which a batch has given up `is_final`, even if it is transient. */
static void note_failure(Progress *progress, const StagedTable *table, const GError *failure, bool is_final)
{
    if (error_is(failure, ERROR_STALE_PLAN) || (error_is_retryable(failure) && !is_final)) {
        if (!progress->setback)
            progress->setback = g_error_copy(failure);
        return;
    }

    if (++progress->failed_count > MAX_REASONS)
        return;
    const char *separator = progress->failed_count > 1 ? "; " : "";
    g_string_append_printf(progress->reasons, "%s%s", separator, failure->message);
    g_string_append_printf(progress->names, "%s%s", separator, table->task->task.run->collection->name);
}

/* Publishes one table, and notes the outcome. Fails only if no further table can be tried. */
static bool land_table(const StagedTables *tables, size_t index, Progress *progress, GError **error)
{
    g_autoptr(StagedTable) table = staged_table_open(tables, index, error);
    if (!table)
        return false;
    if (table->failure) {
        note_failure(progress, table, table->failure, true);
        return true;
    }

    g_autoptr(GError) problem = NULL;
    g_autoptr(PublishResult) landed = publish_run(table->task->session, &problem);
    if (landed) {
        progress->result->wants_second_read |= landed->wants_second_read;
        progress->result->needs_new_plan |= landed->needs_new_plan;
        return true;
    }

    table_task_blame(table->task, &problem);
    if (error_is(problem, ERROR_LEASE_LOST) || db_is_lost(tables->session->db)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    note_failure(progress, table, problem, false);
    return target_session_reconnect(tables->session, task_target_url(tables->task), error);
}

static void fail_for_tables(const Progress *progress, GError **error)
{
    int count = progress->failed_count;
    const char *noun = count == 1 ? "table" : "tables";
    error_set(error, ERROR_PERMANENT, "%d %s did not land, and the others did. %s", count, noun,
              progress->reasons->str);

    g_autofree char *summary = g_strdup_printf("%d %s did not land: %s", count, noun, progress->names->str);
    error_set_summary(error, summary);
}

static bool write_receipt(const TargetSession *session, const PublishResult *result, GError **error)
{
    if (!publish_begin(session, error))
        return false;
    g_autoptr(Receipt) receipt = receipt_lock(session, error);
    if (!receipt)
        return false;
    if (!receipt_write(session, result, NULL, error))
        return false;
    return db_commit(session->db, error);
}

PublishResult *land_each(const StagedTables *tables, GError **error)
{
    g_auto(Progress) progress = {
        .result = publish_result_new(),
        .reasons = g_string_new(NULL),
        .names = g_string_new(NULL),
    };
    for (size_t index = 0; index < json_array_size(tables->positions); index++)
        if (!land_table(tables, index, &progress, error))
            return NULL;

    if (progress.result->needs_new_plan)
        return g_steal_pointer(&progress.result);
    if (progress.setback) {
        g_propagate_error(error, g_steal_pointer(&progress.setback));
        return NULL;
    }
    if (progress.failed_count > 0) {
        fail_for_tables(&progress, error);
        return NULL;
    }

    if (!write_receipt(tables->session, progress.result, error))
        return NULL;
    return g_steal_pointer(&progress.result);
}

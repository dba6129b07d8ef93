#include "worker/task/set/land_each.h"

#include "common/db/sqlstate.h"
#include "worker/load/core/receipt.h"
#include "worker/load/publish.h"
#include "worker/task/set/land_together.h"
#include "worker/task/set/set_record.h"

/* The run's error gives the reasons of this many tables, and counts the rest. */
enum { MAX_REASONS = 3 };

/* What has become of the tables so far. */
typedef struct {
    PublishResult *result;
    GError *setback;  /* the first error that another try may mend; or NULL */
    int failed_count; /* of the tables that cannot land */
    json_t *failures; /* {first name: error} of the tables that cannot land */
    GString *reasons;
    GString *names; /* of the tables that have a reason */
} Progress;

static void progress_clear(Progress *progress)
{
    publish_result_free(progress->result);
    g_clear_error(&progress->setback);
    json_decref(progress->failures);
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

    /* Encoding an error takes the secrets out of it. */
    json_auto_t *encoded = error_to_json(failure);
    json_object_set(progress->failures, table->task->task.run->collection->first_name, json_get(encoded, "message"));

    if (++progress->failed_count > MAX_REASONS)
        return;
    const char *separator = progress->failed_count > 1 ? "; " : "";
    g_string_append_printf(progress->reasons, "%s%s", separator, failure->message);
    g_string_append_printf(progress->names, "%s%s", separator, table->task->task.run->collection->name);
}

static void note_landing(Progress *progress, const PublishResult *landed)
{
    progress->result->wants_second_read |= landed->wants_second_read;
    progress->result->needs_new_plan |= landed->needs_new_plan;
}

/* Makes the set's session fit for use after `problem`, or fails with that if nothing more can be tried. */
static bool recover(const StagedTables *tables, const GError *problem, GError **error)
{
    if (error_is(problem, ERROR_LEASE_LOST) || db_is_lost(tables->session->db)) {
        g_propagate_error(error, g_error_copy(problem));
        return false;
    }
    return target_session_reconnect(tables->session, task_target_url(tables->task), error);
}

/* For a table whose transaction can change no other table of the set. */
static PublishResult *publish_alone(const StagedTable *table, GError **error)
{
    PublishResult *landed = publish_run(table->task->session, error);
    if (!landed)
        table_task_blame(table->task, error);
    return landed;
}

/* Publishes one table of `group`, and notes the outcome. Fails only if no further table can be tried. */
static bool land_table(const StagedTables *tables, const TableGroup *group, size_t index, Progress *progress,
                       GError **error)
{
    g_autoptr(StagedTable) table = staged_table_open(tables, index, error);
    if (!table)
        return false;
    if (table->failure) {
        note_failure(progress, table, table->failure, true);
        return true;
    }

    g_autoptr(GError) problem = NULL;
    g_autoptr(PublishResult) landed = NULL;
    if (table_group_is_linked(group) || tables->task->run->collection->after_sql)
        landed = land_member_apart(tables, group, index, &problem);
    else
        landed = publish_alone(table, &problem);
    if (landed) {
        note_landing(progress, landed);
        return true;
    }

    note_failure(progress, table, problem, false);
    return recover(tables, problem, error);
}

static bool may_pass(const GError *problem)
{
    if (error_has_sqlstate(problem, SQLSTATE_OUT_OF_MEMORY))
        return false;
    return error_is(problem, ERROR_STALE_PLAN) || error_is_retryable(problem);
}

/* Linked tables may need each other's changes, so they first try to land as one. If that fails, they land one by one
 * like any others, which shows the table that is at fault. */
static bool land_tables(const StagedTables *tables, const TableGroup *group, Progress *progress, GError **error)
{
    if (table_group_is_linked(group)) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(PublishResult) landed = land_group_apart(tables, group, &problem);
        if (landed) {
            note_landing(progress, landed);
            return true;
        }
        if (!recover(tables, problem, error))
            return false;

        /* One by one they could fail for good, where another try as one would succeed. */
        if (may_pass(problem) && !progress->setback)
            progress->setback = g_steal_pointer(&problem);
    }

    for (unsigned i = 0; i < group->indexes->len; i++)
        if (!land_table(tables, group, g_array_index(group->indexes, size_t, i), progress, error))
            return false;
    return true;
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
        .failures = json_object(),
        .reasons = g_string_new(NULL),
        .names = g_string_new(NULL),
    };
    g_autoptr(GPtrArray) groups = table_groups_find(tables, error);
    if (!groups)
        return NULL;
    list_each (const TableGroup, group, groups)
        if (!land_tables(tables, group, &progress, error))
            return NULL;

    if (progress.result->needs_new_plan)
        return g_steal_pointer(&progress.result);
    if (progress.setback) {
        g_propagate_error(error, g_steal_pointer(&progress.setback));
        return NULL;
    }
    if (progress.failed_count > 0) {
        if (set_record_failures(tables->task, tables->session, progress.failures, error))
            fail_for_tables(&progress, error);
        return NULL;
    }

    if (!write_receipt(tables->session, progress.result, error))
        return NULL;
    return g_steal_pointer(&progress.result);
}

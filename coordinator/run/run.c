/* A run's beginning, its moves from step to step, and its ends. run_internal.h explains the state machine. */
#include "coordinator/run/run.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/config/set_overrides.h"
#include "coordinator/dispatch/run_log.h"
#include "coordinator/run/run_internal.h"

/* Whether a batch may yet be read in the plan's snapshot. Settling leads back to reading, unless the plan is to be
 * forgotten or the run is to end. */
static bool may_need_snapshot(const Run *run)
{
    if (run->step == STEP_SETTLE)
        return !run->needs_new_plan && !run->is_stopping;
    return run->step == STEP_READ;
}

void run_go_to(Run *run, Step step)
{
    fleet_cancel_tasks(run->fleet, run);
    run->step = step;
    run->not_before_ms = 0;

    const char *staging_name = run->context->staging_name;
    if (!staging_name)
        return;

    /* A run that is done while it still keeps its snapshot has been detached, and another coordinator may go on. */
    if (may_need_snapshot(run))
        fleet_keep_snapshot(run->fleet, staging_name, run->context->token);
    else if (step == STEP_DONE)
        fleet_leave_snapshot(run->fleet, staging_name);
    else
        fleet_release_snapshot(run->fleet, staging_name);
}

void run_plan_again(Run *run)
{
    run->needs_new_plan = true;
    run_go_to(run, STEP_SETTLE);
}

/* Stores the run as failed with `run->failure`, or as cancelled if there is none. */
static bool store_outcome(const Run *run, GError **error)
{
    json_auto_t *failure = NULL;
    if (run->failure)
        failure = error_to_json(run->failure);

    /* The summary and the connection go first, because ending the run raises its alert. */
    return store_exec(
        run->store,
        "SELECT tidemark.lease_require($1, $2), tidemark.alert_set_summary($1, $3), "
        "tidemark.alert_blame_connection($1, $5), tidemark.run_end($1, $2, $4)",
        DB_ARGS(run->context->id, run->context->token, json_text(failure, "summary"), failure, run->failed_connection),
        error);
}

void run_end(Run *run)
{
    /* If the outcome cannot be stored, the run stays unfinished, and whoever holds its lease next adopts it. */
    g_autoptr(GError) error = NULL;
    if (!store_outcome(run, &error)) {
        run_log(run->context, NULL, LOG_WARN, "could not be ended: %s", error->message);
        run_detach(run);
        return;
    }

    if (run->failure) {
        g_autofree char *reason = error_describe(run->failure);
        run_log(run->context, NULL, LOG_WARN, "failed: %s", reason);
    } else {
        run_log(run->context, NULL, LOG_INFO, "cancelled");
    }

    /* A run that never began to plan has made nothing in the target. But a source's publication needs care even so. */
    bool has_staged = run->step != STEP_SETTLE || run->context->staging_name;
    if (!has_staged && !set_overrides_may_follow_log(run->context->collection->settings))
        run_go_to(run, STEP_DONE);
    else
        run_go_to(run, STEP_CLEAN_UP);
}

/* Returns the connection that the present step works with, if `failure` is of a kind that would meet any collection
 * which uses it. Otherwise returns NULL. */
static const Connection *find_failed_connection(const Run *run, const GError *failure)
{
    bool is_outage =
        error_is(failure, ERROR_TRANSIENT) || error_is(failure, ERROR_BUSY) || error_is(failure, ERROR_AUTH);
    if (!is_outage)
        return NULL;

    if (run->step == STEP_PLAN || run->step == STEP_READ || run->step == STEP_MERGE)
        return run->context->source;
    if (run->step == STEP_WRITE)
        return run->context->write_back_target;
    return run->context->target;
}

/* Keeps a copy of the error with which the run is to fail. */
static void keep_failure(Run *run, const GError *failure)
{
    run->failure = g_error_copy(failure);
    const Connection *connection = find_failed_connection(run, failure);
    g_free(run->failed_connection);
    run->failed_connection = connection ? g_strdup(connection->name) : NULL;

    if (run->step != STEP_WRITE)
        return;

    /* An alert must not quote rows. A write-back's requests are made of rows, and an error of any class may repeat
     * them. So the error gets a summary, which the alert has in place of its message. */
    g_autoptr(GString) summary = g_string_new(NULL);
    g_string_printf(summary, "writing to %s did not succeed", run->context->write_back_target->name);
    if (error_summary(failure))
        g_string_append_printf(summary, ". Cause: %s", error_summary(failure));
    error_set_summary(&run->failure, summary->str);
}

void run_stop(Run *run, const GError *failure)
{
    /* The first reason to stop is the one that is stored. */
    if (!run->is_stopping && failure)
        keep_failure(run, failure);
    run->is_stopping = true;

    /* Under `land: each`, the batches' results include the failures of tables, which a retry must not meet again. */
    if (run->context->collection->landing == LAND_EACH)
        run->needs_new_plan = true;

    /* If settling is what has failed, the run ends in doubt. The next run then finds out whether it published. */
    bool cannot_settle = run->step == STEP_SETTLE && failure;
    if (run->is_in_doubt && !cannot_settle)
        run_go_to(run, STEP_SETTLE);
    else
        run_end(run);
}

static void log_success(const Run *run, const PublishResult *counts)
{
    /* The counts of a set's tables come with their checkpoints, and are not among these. */
    if (run->context->collection->table_globs) {
        run_log(run->context, NULL, LOG_INFO, "succeeded");
        return;
    }

    int64_t written = 0;
    int64_t deleted = 0;
    list_each (const TableCounts, table, counts->tables) {
        written += table->written;
        deleted += table->deleted;
    }
    run_log(run->context, NULL, LOG_INFO, "succeeded: %" G_GINT64_FORMAT " written, %" G_GINT64_FORMAT " deleted",
            written, deleted);
}

void run_succeed(Run *run, const PublishResult *counts)
{
    breakpoint("committed");
    log_success(run, counts);

    /* In these cases tidemark.run_commit() has queued another run of this collection, or asked for runs of others. */
    const Collection *collection = run->context->collection;
    if (collection->followers)
        run->sequel = SEQUEL_REQUESTED;
    else if (run->is_cut || counts->wants_second_read || run->is_continued)
        run->sequel = SEQUEL_STARTED;

    run->context->has_landed = true;
    if (run->merged)
        json_replace(&run->context->landed_checkpoint, accumulator_to_checkpoint(run->merged->accumulator, NULL));
    run_go_to(run, STEP_CLEAN_UP);

    /* The next run drops older staging and moves the slot as it begins, so a clean-up would only hold it up. */
    if (run->is_continued && json_get(run->context->landed_checkpoint, "log"))
        run_go_to(run, STEP_DONE);
}

void run_put_back_write(Run *run, int64_t batch, int64_t failures)
{
    BatchAttempt *next = g_new(BatchAttempt, 1);
    *next = (BatchAttempt){.number = batch, .failures = failures};
    g_queue_push_head(&run->unwritten, next);
}

bool run_step_has_batches(const Run *run)
{
    return run->step == STEP_READ || run->step == STEP_WRITE;
}

/* Returns a context with just enough to end and to log a run whose settings cannot be opened. */
static RunContext *make_context_without_settings(const json_t *adopted)
{
    RunContext *context = run_context_new();
    context->id = json_int(adopted, "run");
    context->token = json_int(adopted, "token");
    context->staging_name = g_strdup(json_text(adopted, "load"));
    context->collection = collection_new();
    context->collection->name = g_strdup(json_text(json_get(adopted, "collection"), "name"));
    return context;
}

Run *run_new(Store *store, Fleet *fleet, const json_t *adopted)
{
    g_autoptr(GError) settings_error = NULL;
    RunContext *context = store_open_run_context(store, adopted, &settings_error);
    if (!context)
        context = make_context_without_settings(adopted);

    Run *run = g_new(Run, 1);
    *run = (Run){
        .store = store,
        .fleet = fleet,
        .context = context,
        .unwritten = G_QUEUE_INIT,
        .queued_us = g_get_real_time(),
        .had_worker_ms = clock_now_ms(),
        /* A run that is taken over may have a snapshot that has been waiting for it this long. */
        .snapshot_opened_ms = clock_now_ms() - WIRE_HOLD_ORPHANED_MS,
        .is_in_doubt = json_flag(adopted, "in_doubt"),
    };
    breakpoint("leased");
    run_go_to(run, STEP_SETTLE);

    if (settings_error) {
        run_stop(run, settings_error);
        run_detach(run); /* no worker could clean up without the settings */
    } else if (json_flag(adopted, "cancel_requested")) {
        run_cancel(run);
    }
    return run;
}

void run_free(Run *run)
{
    run_context_free(run->context);
    g_clear_pointer(&run->planned, accumulator_free);
    g_clear_pointer(&run->merged, merged_read_free);
    g_queue_clear_full(&run->unwritten, g_free);
    g_clear_error(&run->failure);
    g_free(run->failed_connection);
    g_free(run);
}

void run_cancel(Run *run)
{
    if (run_holds_lease(run) && !run->is_stopping)
        run_stop(run, NULL);
}

void run_abort(Run *run)
{
    if (run_holds_lease(run))
        run_end(run);
    run_detach(run);
}

void run_detach(Run *run)
{
    run_go_to(run, STEP_DONE);
}

int64_t run_id(const Run *run)
{
    return run->context->id;
}

bool run_holds_lease(const Run *run)
{
    return run->step != STEP_CLEAN_UP && run->step != STEP_DONE;
}

RunSequel run_take_sequel(Run *run)
{
    /* The next continuous run waits for our clean-up. Its settling would end the sessions of that task, which would
     * then never finish while the source is busy. */
    if (run->is_continued && run->step == STEP_CLEAN_UP)
        return SEQUEL_NONE;

    RunSequel sequel = run->sequel;
    run->sequel = SEQUEL_NONE;
    return sequel;
}

bool run_has_come_to_rest(const Run *run)
{
    return run->context->is_continuous && run->step == STEP_DONE && !run->is_continued;
}

bool run_is_over(const Run *run)
{
    return run->step == STEP_DONE;
}

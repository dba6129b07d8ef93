#include "coordinator/run/steps.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "coordinator/dispatch/run_log.h"
#include "coordinator/store/set_tables.h"

/* How often a run asks the database again, while it waits for a backoff, a rate limit or other runs. */
enum { POLL_MS = 200 };

/* How often a run of a table set looks whether its tables' runs have ended, most of which are short. */
enum { TABLE_POLL_MS = 20 };

static void poll_later(Run *run)
{
    run->not_before_ms = clock_now_ms() + POLL_MS;
}

/* Settling: fences off earlier tasks, and squares our state with the target's receipt. */

/* Takes a new token. A task that we sent ourselves may be frozen with the present one, and must be fenced off too. */
static NextTask fill_settle_request(Run *run, const Worker *worker, TaskRequest *request, GError **error)
{
    RunContext *context = run->context;
    json_auto_t *found = store_get_json(run->store,
                                        "SELECT json_build_object('token', tidemark.lease_advance($1, $2), "
                                        "'doubts', tidemark.table_set_list_doubts($1))",
                                        DB_ARGS(context->id, context->token), error);
    if (!found)
        return NEXT_TASK_FAILED;

    context->token = json_int(found, "token");
    if (!codec_read_list(&DOUBT_CODEC, request->doubts, json_get(found, "doubts"), error))
        return NEXT_TASK_FAILED;
    return NEXT_TASK_READY;
}

/* Gives the receipt to the database, and returns what that makes of it: a new context with either `has_landed` or the
 * members that the run goes on from, and no others. */
static RunContext *store_receipt(const Run *run, const Receipt *receipt, GError **error)
{
    if (receipt->relatives && !store_exec(run->store, "SELECT tidemark.table_set_resolve_doubts($1, $2, $3)",
                                          DB_ARGS(run->context->id, run->context->token, receipt->relatives), error))
        return NULL;

    json_auto_t *encoded = receipt_to_json(receipt);
    json_auto_t *settled =
        store_get_json(run->store, "SELECT tidemark.run_settle($1, $2, $3, $4)",
                       DB_ARGS(run->context->id, run->context->token, encoded, run->needs_new_plan), error);
    if (!settled)
        return NULL;
    return run_context_from_json(settled, error);
}

/* Moves what settling has found out of `settled` and `receipt`, and into the run's context. A member that is NULL there
 * becomes NULL here too, since it means that the run has no checkpoint or no staging any more. */
static void take_settled_state(RunContext *context, RunContext *settled, Receipt *receipt)
{
    json_replace(&context->checkpoint, g_steal_pointer(&settled->checkpoint));
    json_replace(&context->bypassed_checkpoint, g_steal_pointer(&settled->bypassed_checkpoint));
    g_free(context->checkpoint_load);
    context->checkpoint_load = g_steal_pointer(&settled->checkpoint_load);
    context->follows_expiry = settled->follows_expiry;

    g_free(context->staging_name);
    context->staging_name = g_steal_pointer(&settled->staging_name);

    verification_free(context->verification);
    context->verification = g_steal_pointer(&settled->verification);

    codec_free_list(&TABLE_STATE_CODEC, context->tables);
    context->tables = g_steal_pointer(&receipt->tables);
}

/* Makes `plan`, which is taken over and may be NULL, the run's. Every task is sent the plan, but only the merge needs
 * its accumulator, which may have a position for each of thousands of files. So that is kept apart. */
static void adopt_plan(Run *run, Plan *plan)
{
    plan_free(run->context->plan);
    run->context->plan = plan;
    g_clear_pointer(&run->planned, accumulator_free);
    if (!plan)
        return;

    run->planned = plan->accumulator;
    plan->accumulator = accumulator_new();
}

static bool accept_receipt(Run *run, const Report *report, GError **error)
{
    Receipt *receipt = report->result->receipt;
    g_autoptr(RunContext) settled = store_receipt(run, receipt, error);
    if (!settled)
        return false;

    /* The receipt names this run's own publish, and so has its counts. The database has committed the run. */
    if (settled->has_landed) {
        if (!receipt->counts)
            receipt->counts = publish_result_new();
        run_succeed(run, receipt->counts);
        return true;
    }

    breakpoint("settled");
    run->is_in_doubt = false;
    run->needs_new_plan = false;
    if (run->is_stopping) {
        run_end(run);
        return true;
    }

    /* The step changes while the context still has the old staging name, so that the snapshot of a plan which has been
     * forgotten is released. */
    run_go_to(run, settled->plan ? STEP_READ : STEP_PLAN);
    take_settled_state(run->context, settled, receipt);
    adopt_plan(run, g_steal_pointer(&settled->plan));
    return true;
}

/* Planning: a worker splits the read into batches, and makes the staging table. */

/* Returns the name of the collection whose rows this one's plan rests on, or NULL. */
static const char *find_prerequisite(const Collection *collection)
{
    if (collection->parent)
        return collection->parent->collection;
    return collection->backfill;
}

/* Holds the plan back while the source is paused by a rate limit, or while a run that it rests on is under way. */
static NextTask fill_plan_request(Run *run, const Worker *worker, TaskRequest *request, GError **error)
{
    const char *prerequisite = find_prerequisite(run->context->collection);
    bool may_plan;
    if (!store_get_flag(run->store, "SELECT to_json(tidemark.run_may_plan($1, $2))",
                        DB_ARGS(run->context->id, prerequisite), &may_plan, error))
        return NEXT_TASK_FAILED;

    if (!may_plan) {
        run->waits_for = prerequisite;
        poll_later(run);
        return NEXT_TASK_NONE;
    }
    run->waits_for = NULL;
    return NEXT_TASK_READY;
}

/* Queues the tables that the plan of a run that goes by table has in place of batches, and leaves it no batch. */
static bool queue_table_runs(const Run *run, PlanResult *planned, GError **error)
{
    if (!store_exec(run->store, "SELECT tidemark.table_runs_queue($1, $2, $3)",
                    DB_ARGS(run->context->id, run->context->token, planned->batches), error))
        return false;

    json_array_clear(planned->batches);
    return true;
}

static bool accept_plan(Run *run, const Report *report, GError **error)
{
    RunContext *context = run->context;
    PlanResult *planned = report->result->plan;
    if (context->collection->table_globs && !set_tables_store(run->store, context, planned->matched_tables, error))
        return false;
    if (run_goes_by_table(context) && !queue_table_runs(run, planned, error))
        return false;

    json_auto_t *plan = plan_to_json(planned->plan);
    if (!store_exec(run->store, "SELECT tidemark.run_plan($1, $2, $3, $4, $5)",
                    DB_ARGS(context->id, context->token, planned->staging_name, plan, planned->batches), error))
        return false;
    breakpoint("planned");
    run_log(context, NULL, LOG_INFO, "planned %zu batches", json_array_size(planned->batches));

    g_free(context->staging_name);
    context->staging_name = g_steal_pointer(&planned->staging_name);
    adopt_plan(run, g_steal_pointer(&planned->plan));

    run->snapshot_opened_ms = clock_now_ms() - report->elapsed_ms;
    run->has_read_batch = false;
    run_go_to(run, STEP_READ);
    return true;
}

/* Reading: workers copy the batches into staging. After the last, their results are merged into the next checkpoint. */

/* Stores the merged accumulator as the pending checkpoint, and goes on to publish, or to prepare a write-back. */
static bool store_pending_checkpoint(Run *run, GError **error)
{
    const Accumulator *merged = run->merged->accumulator;
    json_auto_t *notices = json_array();
    json_auto_t *pending = accumulator_to_checkpoint(merged, notices);
    run->is_cut = merged->has_more;
    if (!store_exec(run->store, "SELECT tidemark.run_merge($1, $2, $3, $4, $5)",
                    DB_ARGS(run->context->id, run->context->token, pending, notices, run->is_cut), error))
        return false;
    breakpoint("merged");

    run->is_in_doubt = true;
    if (run->context->write_back_target)
        run_go_to(run, STEP_PREPARE);
    else
        run_go_to(run, STEP_PUBLISH);
    return true;
}

/* Merges the batches' results and leaves STEP_READ, unless some batch is still waiting for its attempt. */
static bool merge_if_all_read(Run *run, GError **error)
{
    bool is_all_read;
    if (!store_get_flag(run->store, "SELECT to_json(tidemark.batch_all_done($1))", DB_ARGS(run->context->id),
                        &is_all_read, error))
        return false;
    if (!is_all_read)
        return true;

    g_clear_pointer(&run->merged, merged_read_free);
    run->merged = merge_batch_results(run->store, run->context, run->planned, error);
    if (!run->merged)
        return false;

    /* A verification leaves no checkpoint. A connector that merges its own state must do so on a worker first. */
    if (run->context->verification) {
        run_go_to(run, STEP_COMPARE);
        return true;
    }
    if (run->merged->states) {
        run_go_to(run, STEP_MERGE);
        return true;
    }
    return store_pending_checkpoint(run, error);
}

/* Fails with the error of a run of the backfill `name`, which is from tidemark.run_backfill(). */
static bool fail_with_backfill(const char *name, const json_t *backfill, GError **error)
{
    int64_t run_id = json_int(backfill, "run");
    const char *reason = json_text(backfill, "error") ?: "cancelled";
    error_set(error, ERROR_PERMANENT, "its backfill %s, run %" G_GINT64_FORMAT ": %s", name, run_id, reason);

    /* The backfill's error may quote rows. */
    g_autofree char *summary = g_strdup_printf("its backfill %s did not succeed", name);
    error_set_summary(error, summary);
    return false;
}

/* A feed has no history, so its first read is a complete run of another collection, its backfill. This starts that run
 * if need be, and leaves STEP_READ once it has succeeded. It fails if the backfill has failed or been cancelled.
 *
 * The feed keeps its lease meanwhile, so that none of its events can land before an older row of the backfill. */
static bool await_backfill(Run *run, GError **error)
{
    const char *name = run->context->collection->backfill;
    run->waits_for = name;

    /* The result is JSON null while the backfill's collection is busy with another run. */
    json_auto_t *backfill = store_get_json(run->store, "SELECT tidemark.run_backfill($1, $2, $3)",
                                           DB_ARGS(run->context->id, run->context->token, name), error);
    if (!backfill)
        return false;

    if (json_text_is(backfill, "state", "queued"))
        run->sequel = SEQUEL_STARTED;
    if (json_text_is(backfill, "state", "failed") || json_text_is(backfill, "state", "cancelled"))
        return fail_with_backfill(name, backfill, error);
    if (!json_text_is(backfill, "state", "succeeded"))
        return true;

    run->waits_for = NULL;
    return merge_if_all_read(run, error);
}

/* Starts the next runs of the tables of a set that goes by table. Once all have ended, the set's run ends too. It fails
 * if any of them has. */
static bool await_table_runs(Run *run, GError **error)
{
    RunContext *context = run->context;
    json_auto_t *progress =
        store_get_json(run->store, "SELECT tidemark.table_runs_advance($1, $2, $3)",
                       DB_ARGS(context->id, context->token, context->collection->concurrency), error);
    if (!progress)
        return false;
    if (json_get(progress, "error")) {
        g_propagate_error(error, error_from_json(json_get(progress, "error")));
        return false;
    }

    if (json_flag(progress, "succeeded")) {
        run_log(context, NULL, LOG_INFO, "succeeded for all tables");
        run->sequel = SEQUEL_REQUESTED; /* it may have followers */
        run_go_to(run, STEP_CLEAN_UP);
        return true;
    }

    if (json_int(progress, "started") > 0)
        run->sequel = SEQUEL_STARTED;
    run->not_before_ms = clock_now_ms() + TABLE_POLL_MS;
    return true;
}

/* Is called when no batch can be claimed. The batches may all be done, or be in flight, or be waiting for a backoff or
 * for room on their connection. Only in the first case does the run go on. */
static bool finish_reading_or_wait(Run *run, GError **error)
{
    poll_later(run);
    if (fleet_count_tasks(run->fleet, run) > 0)
        return true;

    if (run_goes_by_table(run->context))
        return await_table_runs(run, error);
    if (run->context->plan->runs_backfill)
        return await_backfill(run, error);
    return merge_if_all_read(run, error);
}

/* Starts an attempt by `worker` at the next batch that is due. */
static NextTask fill_read_request(Run *run, const Worker *worker, TaskRequest *request, GError **error)
{
    json_auto_t *claim = store_get_json(run->store, "SELECT tidemark.batch_claim($1, $2, $3)",
                                        DB_ARGS(run->context->id, run->context->token, worker->heartbeat->name), error);
    if (!claim)
        return NEXT_TASK_FAILED;

    if (json_is_null(claim)) {
        if (!finish_reading_or_wait(run, error))
            return NEXT_TASK_FAILED;
        return NEXT_TASK_NONE;
    }

    if (!codec_read(&BATCH_ATTEMPT_CODEC, &request->batch, claim, error))
        return NEXT_TASK_FAILED;
    return NEXT_TASK_READY;
}

/* Stores the result of one batch, with any batches that it adds. The run stays in STEP_READ. */
static bool accept_batch(Run *run, const Report *report, GError **error)
{
    const BatchAttempt *batch = &report->request->batch;
    const ReadResult *read = report->result->read;
    json_auto_t *accumulator = accumulator_to_json(read->accumulator);

    breakpoint("collecting");
    bool is_stored = store_exec(run->store, "SELECT tidemark.batch_collect($1, $2, $3, $4, $5, $6, $7, $8)",
                                DB_ARGS(run->context->id, run->context->token, batch->number, batch->attempt,
                                        read->rows, accumulator, read->added, read->remainder),
                                error);
    breakpoint("collected");

    run->has_read_batch = true;
    return is_stored;
}

static NextTask fill_merge_request(Run *run, const Worker *worker, TaskRequest *request, GError **error)
{
    request->states = json_incref(run->merged->states);
    return NEXT_TASK_READY;
}

/* Puts the state that the connector has merged in place of the one that the default rules gave. */
static bool accept_merged_state(Run *run, const Report *report, GError **error)
{
    json_replace(&run->merged->accumulator->state, json_incref(report->result->merge->state));
    return store_pending_checkpoint(run, error);
}

/* Comparing, preparing and publishing each begin from all that the batches have brought. */

static NextTask fill_outcome_request(Run *run, const Worker *worker, TaskRequest *request, GError **error)
{
    merged_read_fill_outcome(run->merged, &request->outcome);
    return NEXT_TASK_READY;
}

/* Stores the result of one pass of a verification. If it names no further pass, the database ends the run. */
static bool accept_comparison(Run *run, const Report *report, GError **error)
{
    const Verification *verification = report->result->verification;
    json_auto_t *encoded = verification_to_json(verification);
    if (!store_exec(run->store, "SELECT tidemark.run_verify($1, $2, $3)",
                    DB_ARGS(run->context->id, run->context->token, encoded), error))
        return false;

    bool has_next_pass = verification->pass != PASS_FIRST;
    if (has_next_pass)
        run_plan_again(run);
    else
        run_go_to(run, STEP_CLEAN_UP);
    return true;
}

/* Queues the batches into which a worker has divided the outbox of a write-back. */
static bool accept_outbox_batches(Run *run, const Report *report, GError **error)
{
    g_queue_clear_full(&run->unwritten, g_free);
    json_each (number, report->result->prepare->batches) {
        BatchAttempt *batch = g_new(BatchAttempt, 1);
        *batch = (BatchAttempt){.number = json_integer_value(number)};
        g_queue_push_tail(&run->unwritten, batch);
    }

    run_go_to(run, STEP_WRITE);
    return true;
}

/* Hands out the next batch of a write-back, or goes on to publish once every batch has been written. */
static NextTask fill_write_request(Run *run, const Worker *worker, TaskRequest *request, GError **error)
{
    g_autofree BatchAttempt *batch = g_queue_pop_head(&run->unwritten);
    if (batch) {
        request->batch = *batch;
        return NEXT_TASK_READY;
    }

    if (fleet_count_tasks(run->fleet, run) > 0)
        poll_later(run);
    else
        run_go_to(run, STEP_PUBLISH);
    return NEXT_TASK_NONE;
}

static bool accept_write(Run *run, const Report *report, GError **error)
{
    /* A batch that is not finished goes on in a new task. It has made progress, so its failures count from 0 again. */
    if (report->result->write->has_more)
        run_put_back_write(run, report->request->batch.number, 0);
    return true;
}

/* Makes the pending checkpoint the current one, now that the rows have landed. */
static bool accept_publish(Run *run, const Report *report, GError **error)
{
    const PublishResult *counts = report->result->publish;

    /* Such a publish has changed no row, and has noted in the target how closely the next plan must look. */
    if (counts->needs_new_plan) {
        run_log(run->context, NULL, LOG_INFO, "planning again, to look more closely");

        /* In the next snapshot of a table set, other tables may have lost rows, so all of them look closely. */
        if (run->context->collection->table_globs)
            run->context->is_replanned = true;
        run_plan_again(run);
        return true;
    }

    breakpoint("committing");
    json_auto_t *encoded = publish_result_to_json(counts);
    if (!store_get_flag(run->store, "SELECT to_json(tidemark.run_commit($1, $2, $3))",
                        DB_ARGS(run->context->id, run->context->token, encoded), &run->is_continued, error))
        return false;

    run_succeed(run, counts);
    return true;
}

static bool accept_clean_up(Run *run, const Report *report, GError **error)
{
    run_go_to(run, STEP_DONE);
    return true;
}

/* A task that compares, prepares or publishes may have committed in the target without our hearing of it. So each is
 * tried again only after settling. */
/* clang-format off */
const StepActions STEPS[STEP_DONE] = {
    /*                 kind           retry_from     fill_request          accept_result */
    [STEP_SETTLE]   = {TASK_SETTLE,   STEP_SETTLE,   fill_settle_request,  accept_receipt},
    [STEP_PLAN]     = {TASK_PLAN,     STEP_PLAN,     fill_plan_request,    accept_plan},
    [STEP_READ]     = {TASK_READ,     STEP_READ,     fill_read_request,    accept_batch},
    [STEP_MERGE]    = {TASK_MERGE,    STEP_MERGE,    fill_merge_request,   accept_merged_state},
    [STEP_COMPARE]  = {TASK_COMPARE,  STEP_SETTLE,   fill_outcome_request, accept_comparison},
    [STEP_PREPARE]  = {TASK_PREPARE,  STEP_SETTLE,   fill_outcome_request, accept_outbox_batches},
    [STEP_WRITE]    = {TASK_WRITE,    STEP_WRITE,    fill_write_request,   accept_write},
    [STEP_PUBLISH]  = {TASK_PUBLISH,  STEP_SETTLE,   fill_outcome_request, accept_publish},
    [STEP_CLEAN_UP] = {TASK_CLEAN_UP, STEP_CLEAN_UP, NULL,                 accept_clean_up},
};
/* clang-format on */

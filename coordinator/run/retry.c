#include "coordinator/run/retry.h"

#include "common/base/clock.h"
#include "coordinator/dispatch/run_log.h"
#include "coordinator/run/steps.h"

enum {
    /* A lost snapshot is nobody's failure, so a run plans again this often even with `retries: 0`. */
    MIN_REPLANS = 3,

    /* The wait for a busy server stops doubling after this many refusals. */
    MAX_BUSY_BACKOFF_STEPS = 3,

    /* How long the session that holds a snapshot may keep every batch from connecting. */
    MAX_READERS_SHUT_OUT_MS = 5000,

    /* A single pause for a rate limit may be longer than any timeout. So a run may meet this many for each unit of its
     * `concurrency`, however long they take. */
    MIN_RATE_LIMITS_PER_TASK = 10,

    /* Nothing holds a write back while its connection is paused, and the worker turns it away at once. So the run waits
     * this long between tries. */
    PAUSED_WRITE_POLL_MS = 500,
};

void retry_handle_step_error(Run *run, const GError *error)
{
    /* After a transient error we cannot know whether the statement took effect. Adopting the run again finds out. */
    if (error_is(error, ERROR_LEASE_LOST) || error_is_retryable(error)) {
        run_log(run->context, NULL, LOG_WARN, "let go: %s", error->message);
        run_detach(run);
    } else {
        run_stop(run, error);
    }
}

/* Puts the batch of a task that has no result back, to be handed out again. Does nothing in a step without batches.
 *
 * The attempt counts as a failure of the batch unless `failure` is NULL. A batch that is to be read
 * waits `delay_ms`. */
static bool put_back_batch(Run *run, const Report *report, const GError *failure, int delay_ms, GError **error)
{
    if (!run_step_has_batches(run))
        return true;

    const BatchAttempt *batch = &report->request->batch;
    if (run->step == STEP_WRITE) {
        int64_t failures = batch->failures;
        if (failure)
            failures++;
        run_put_back_write(run, batch->number, failures);
        return true;
    }

    json_auto_t *redacted = NULL;
    if (failure)
        redacted = error_to_json(failure);
    return store_exec(run->store, "SELECT tidemark.batch_release($1, $2, $3, $4, $5, $6)",
                      DB_ARGS(run->context->id, run->context->token, batch->number, batch->attempt,
                              json_text(redacted, "message"), delay_ms),
                      error);
}

/* Puts back the batch of a task that was turned away, which is no failure of the batch. */
static bool put_back_refused_batch(Run *run, const Report *report, GError **error)
{
    return put_back_batch(run, report, NULL, 0, error);
}

/* Has the run send no task for `delay_ms`, and then try its step again. Other batches that are in flight go on. */
static void repeat_step(Run *run, int delay_ms)
{
    if (!run_step_has_batches(run))
        run_go_to(run, STEPS[run->step].retry_from);
    run->not_before_ms = clock_now_ms() + delay_ms;
}

static void plan_again_because(Run *run, const GError *cause)
{
    run_log(run->context, NULL, LOG_WARN, "planning again: %s", cause->message);
    run->context->is_replanned = true;
    run_plan_again(run);
}

/* Says whether a run whose plan has gone stale may make another, and counts that against its limit. */
static bool spend_replan(Run *run)
{
    /* A worker that was asked to stop takes its snapshots along, and that must never be what fails a run. */
    if (fleet_last_drain_ms(run->fleet) >= run->snapshot_opened_ms)
        return true;

    run->replan_count++;
    return run->replan_count <= MAX(run->context->collection->retries, MIN_REPLANS);
}

/* Returns the notice for a run that has met ERROR_EXPIRED, newly allocated. A log's position is good in itself, and the
 * error's summary says why the changes since then will not do. */
static char *explain_expiry(const Run *run, const GError *cause)
{
    if (settings_ask_for_log(run->context->collection->settings) && error_summary(cause))
        return g_strdup_printf("All rows of the table were read, because %s.", error_summary(cause));
    return g_strdup("The position has expired at the source, so all rows were read.");
}

/* Makes the run a complete read, because the source no longer knows the checkpoint's position. */
static bool read_everything(Run *run, const GError *cause, GError **error)
{
    g_autofree char *notice = explain_expiry(run, cause);
    if (!store_exec(run->store, "SELECT tidemark.run_expire($1, $2, $3)",
                    DB_ARGS(run->context->id, run->context->token, notice), error))
        return false;

    plan_again_because(run, cause);
    return true;
}

/* Whether the session that keeps the plan's snapshot open seems to have taken the source's only free connection: no
 * batch of the plan has been read, and they have been turned away for some time. */
static bool snapshot_shuts_out_readers(const Run *run)
{
    if (run->step != STEP_READ || !run->context->plan->needs_snapshot_holder || run->has_read_batch)
        return false;
    return clock_now_ms() - run->refusals.since_ms > MAX_READERS_SHUT_OUT_MS;
}

/* Acts on ERROR_BUSY. The whole run waits, since its other batches would only be turned away too. The report of any
 * other of its tasks ends the wait. */
static bool wait_for_room(Run *run, const Report *report, GError **error)
{
    if (!put_back_refused_batch(run, report, error))
        return false;

    if (snapshot_shuts_out_readers(run)) {
        run->context->single_session = true;
        plan_again_because(run, report->error);
        return true;
    }

    /* Only the run's first refusal is worth a warning. */
    run->refusals.busy_count++;
    LogLevel level = run->refusals.busy_count == 1 ? LOG_WARN : LOG_DEBUG;
    run_log(run->context, &report->request->batch, level, "waiting for room: %s", report->error->message);

    repeat_step(run, clock_backoff_ms(MIN(run->refusals.busy_count, MAX_BUSY_BACKOFF_STEPS)));
    return true;
}

/* Acts on ERROR_RATE_LIMITED. The task has paused its connection by now, and the database lets no plan or read start
 * until the pause is over. So only a write needs a delay of its own. */
static bool wait_for_rate_limit(Run *run, const Report *report, GError **error)
{
    run_log(run->context, &report->request->batch, LOG_DEBUG, "%s", report->error->message);
    run->refusals.rate_limit_count++;

    repeat_step(run, run->step == STEP_WRITE ? PAUSED_WRITE_POLL_MS : 0);
    return put_back_refused_batch(run, report, error);
}

/* Counts a task's failure, and returns how often its batch or its step has now failed. */
static int64_t count_failure(Run *run, const Report *report)
{
    if (run_step_has_batches(run))
        return report->request->batch.failures + 1; /* put_back_batch() stores this */

    run->failures[run->step]++;
    return run->failures[run->step];
}

/* Tries a task again after a backoff, if its error is transient and it has retries left. Otherwise fails the run. */
static bool retry_or_stop(Run *run, const Report *report, GError **error)
{
    g_autoptr(GError) failure = g_error_copy(report->error);
    int64_t failures = count_failure(run, report);
    int delay_ms = clock_backoff_ms(failures);
    if (!put_back_batch(run, report, failure, delay_ms, error))
        return false;

    if (!error_is(failure, ERROR_TRANSIENT) || failures > run->context->collection->retries) {
        if (failures > 1)
            error_add_context(&failure, "gave up after %" G_GINT64_FORMAT " attempts", failures);
        run_stop(run, failure);
        return true;
    }

    run_log(run->context, &report->request->batch, LOG_WARN, "will %s again in %d ms: %s",
            task_kind_name(report->request->kind), delay_ms, failure->message);

    /* The database holds back a batch that is to be read, so the run need not wait with its other batches. */
    repeat_step(run, run->step == STEP_READ ? 0 : delay_ms);
    return true;
}

/* Acts on ERROR_BUSY or ERROR_RATE_LIMITED: the run waits, until it has been turned away for too long. */
static bool handle_refusal(Run *run, const Report *report, GError **error)
{
    const Collection *collection = run->context->collection;
    Refusals *refusals = &run->refusals;
    if (!refusals->since_ms)
        refusals->since_ms = clock_now_ms();
    bool is_within_timeout = clock_now_ms() - refusals->since_ms <= collection->timeout_ms;

    if (error_is(report->error, ERROR_BUSY) && is_within_timeout)
        return wait_for_room(run, report, error);

    bool has_met_few_limits = refusals->rate_limit_count < MIN_RATE_LIMITS_PER_TASK * collection->concurrency;
    if (error_is(report->error, ERROR_RATE_LIMITED) && (is_within_timeout || has_met_few_limits))
        return wait_for_rate_limit(run, report, error);

    return retry_or_stop(run, report, error);
}

/* Whether a run that was to land an earlier moment of its source may have failed for the rows of that moment. Every
 * later run would stop at the same one, whatever has been corrected at the source since. */
static bool is_stuck_in_past(const Run *run, const GError *cause)
{
    const Plan *plan = run->context->plan;
    if (!plan || !plan->traits.ends_in_past || run->context->is_replanned)
        return false;
    return error_is(cause, ERROR_DATA) || error_is(cause, ERROR_PERMANENT);
}

bool retry_handle_task_failure(Run *run, const Report *report, GError **error)
{
    /* With no error either, the worker had no slot for the task. The step simply sends it again. */
    const GError *cause = report->error;
    if (!cause)
        return put_back_refused_batch(run, report, error);

    /* The run has ended by now, and the next run or a sweep drops what is left. */
    if (run->step == STEP_CLEAN_UP) {
        run_log(run->context, NULL, LOG_INFO, "left cleaning up for later: %s", cause->message);
        run_go_to(run, STEP_DONE);
        return true;
    }

    if (error_is(cause, ERROR_STALE_PLAN)) {
        bool may_plan_again = spend_replan(run);
        if (may_plan_again) {
            plan_again_because(run, cause);
            return true;
        }
    }

    if (is_stuck_in_past(run, cause)) {
        plan_again_because(run, cause);
        return true;
    }

    /* Without a checkpoint the read is complete already, and planning again would not help. */
    if (error_is(cause, ERROR_EXPIRED) && run->context->checkpoint)
        return read_everything(run, cause, error);

    if (error_is(cause, ERROR_BUSY) || error_is(cause, ERROR_RATE_LIMITED))
        return handle_refusal(run, report, error);
    return retry_or_stop(run, report, error);
}

/* What a run does about each class of error. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/run/run_internal.h"

enum {
    MIN_REPLANS = 3, /* a lost snapshot is nobody's failure, so even `retries: 0` plans again */
    BUSY_BACKOFF_STEPS = 3,
    WRITE_POLL_MS = 500, /* a write is turned back at once while its connection is paused */
    BUSY_HOLD_MS = 5000, /* how long a snapshot's own session may keep every reader out */
    MIN_THROTTLES = 10,  /* a single one may be longer than any timeout */
};

void run_handle_store_error(Run *run, const GError *error)
{
    if (error_is(error, ERROR_LEASE_LOST) || error_is_retryable(error)) {
        log_about(run->brief, LOG_WARN, "let go: %s", error->message);
        run_detach(run);
    } else {
        run_stop(run, error);
    }
}

static bool has_batches(const Run *run)
{
    return run->step == STEP_READ || run->step == STEP_WRITE;
}

static bool release_batch(Run *run, const json_t *order, const GError *cause, int delay_ms, GError **error)
{
    if (run->step == STEP_WRITE)
        return json_array_insert_new(run->unwritten, 0,
                                     json_pack("{sO sI}", "batch", json_get(order, "batch"), "failures",
                                               (json_int_t)json_int(order, "failures") + (cause != NULL))) == 0;
    json_auto_t *redacted = cause ? error_to_json(cause) : NULL;
    return store_exec(run->store, "SELECT tidemark.batch_release($1, $2, $3, $4, $5, $6)",
                      DB_ARGS(run->id, run->token, json_int(order, "batch"), json_int(order, "attempt"),
                              json_text(redacted, "message"), delay_ms),
                      error);
}

static bool plan_again(Run *run, const GError *cause)
{
    log_about(run->brief, LOG_WARN, "planning again: %s", cause->message);
    run->replan = true;
    run_go_to(run, STEP_SETTLE);
    return true;
}

/* A worker that was asked to stop takes its snapshots along, and that must never be what fails a run. */
static bool may_plan_again(Run *run)
{
    return fleet_last_drain_ms(run->fleet) >= run->holding_ms ||
           run->replans++ < MAX(run_setting(run, "retries"), MIN_REPLANS);
}

static void repeat_step(Run *run, int delay_ms)
{
    if (!has_batches(run))
        run_go_to(run, STEPS[run->step].retry_from);
    run->not_before_ms = clock_now_ms() + delay_ms;
}

/* The whole run waits, since its other batches would only be turned away too. Any result ends the wait. */
static bool wait_for_room(Run *run, const Report *report, GError **error)
{
    if (has_batches(run) && !release_batch(run, report->order, NULL, 0, error))
        return false;
    if (run->step == STEP_READ && json_flag(json_get(run->brief, "plan"), "holds") && !run->has_read &&
        clock_now_ms() - run->busy_ms > BUSY_HOLD_MS) {
        json_object_set_new(run->brief, "one_session", json_true());
        return plan_again(run, report->error);
    }
    log_about(report->order, run->busy_answers++ ? LOG_DEBUG : LOG_WARN, "waiting for room: %s",
              report->error->message);
    repeat_step(run, clock_backoff_ms(MIN(run->busy_answers, BUSY_BACKOFF_STEPS)));
    return true;
}

static bool retry_or_stop(Run *run, const Report *report, GError **error)
{
    g_autoptr(GError) cause = g_error_copy(report->error);
    int64_t failures = has_batches(run) ? json_int(report->order, "failures") + 1 : ++run->failures[run->step];
    int delay_ms = clock_backoff_ms(failures);
    if (has_batches(run) && !release_batch(run, report->order, cause, delay_ms, error))
        return false;
    if (!error_is(cause, ERROR_TRANSIENT) || failures > run_setting(run, "retries")) {
        if (failures > 1)
            error_add_context(&cause, "gave up after %" G_GINT64_FORMAT " attempts", failures);
        run_stop(run, cause);
        return true;
    }
    log_about(report->order, LOG_WARN, "will %s again in %d ms: %s", STEPS[run->step].name, delay_ms, cause->message);
    repeat_step(run, run->step == STEP_READ ? 0 : delay_ms); /* a batch keeps its own time */
    return true;
}

/* The connection has been paused by now, and no task goes out until that ends. */
static bool wait_for_budget(Run *run, const Report *report, GError **error)
{
    log_about(report->order, LOG_DEBUG, "%s", report->error->message);
    run->throttles++;
    repeat_step(run, run->step == STEP_WRITE ? WRITE_POLL_MS : 0);
    return !has_batches(run) || release_batch(run, report->order, NULL, 0, error);
}

static bool read_everything(Run *run, const GError *cause, GError **error)
{
    return store_exec(run->store, "SELECT tidemark.run_expire($1, $2)", DB_ARGS(run->id, run->token), error) &&
           plan_again(run, cause);
}

bool run_handle_task_failure(Run *run, const Report *report, GError **error)
{
    if (!report->error) /* the worker was busy */
        return !has_batches(run) || release_batch(run, report->order, NULL, 0, error);
    if (run->step == STEP_CLEAN_UP) {
        log_about(run->brief, LOG_INFO, "left cleaning up for later: %s", report->error->message);
        run_go_to(run, STEP_DONE);
        return true;
    }
    if (error_is(report->error, ERROR_STALE_PLAN) && may_plan_again(run))
        return plan_again(run, report->error);
    if (error_is(report->error, ERROR_EXPIRED) && json_get(run->brief, "base"))
        return read_everything(run, report->error, error);
    bool is_busy = error_is(report->error, ERROR_BUSY), is_limited = error_is(report->error, ERROR_RATE_LIMITED);
    if (is_busy || is_limited)
        run->busy_ms = run->busy_ms ?: clock_now_ms();
    bool has_time = clock_now_ms() - run->busy_ms <= run_setting(run, "timeout");
    if (is_busy && has_time)
        return wait_for_room(run, report, error);
    if (is_limited && (has_time || run->throttles < MIN_THROTTLES * run_setting(run, "concurrency")))
        return wait_for_budget(run, report, error);
    return retry_or_stop(run, report, error);
}

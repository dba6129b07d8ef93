/* The steps, and the ways back:
 *
 *     SETTLE -> PLAN -> READ -> MERGE -> PUBLISH -> CLEAN_UP
 *       ^                |                  |
 *       +--- stale plan -+---- any error ---+
 *
 * Settling fences off every earlier task and asks the target what has landed. It comes first in
 * every run, because the run before may have died between publishing and committing, and it follows
 * any publish that did not report success, because silence does not mean failure. From there the
 * run resumes with whatever is still good: its plan, and its finished batches. */
#include "coordinator/run.h"

#include "common/accumulator.h"
#include "common/breakpoint.h"
#include "common/clock.h"
#include "common/log.h"
#include "coordinator/merge.h"

enum {
    CLAIM_POLL_MS = 200, /* while batches wait on a backoff, or on other runs of their connection */
    MIN_REPLANS = 3,     /* a lost snapshot is nobody's failure, so even `retries: 0` plans again */
    CLEAN_UP_TIMEOUT_MS = 60 * 1000,
    TURN_MS = 1000, /* of slot time, after which a run goes behind its equals */
    BUSY_BACKOFF_STEPS = 3,
    BUSY_HOLD_MS = 5000, /* how long a snapshot's own session may keep every reader out */
};

typedef enum { SETTLE, PLAN, READ, MERGE, PUBLISH, CLEAN_UP, OVER } Step;

struct Run {
    Store *store;
    Fleet *fleet;
    int64_t id;
    int64_t token;
    json_t *brief;  /* what every order carries: settings, connections, checkpoint, plan */
    json_t *merged; /* from merge_results() */

    Step step;
    int64_t not_before_ms;
    int64_t staffed_ms; /* when a worker last had the connector */
    int failures[OVER];
    int replans;
    int64_t holding_ms; /* since when it has wanted its snapshot */
    bool has_read;      /* a batch of this plan */
    int64_t busy_ms;    /* since when a server has had no room, or 0 */
    int busy_answers;
    int64_t queued_us, used_ms; /* see TURN_MS */

    bool in_doubt; /* may have published */
    bool replan;
    bool stopping;
    GError *cause; /* of stopping; NULL for a cancellation */
};

static int64_t setting(const Run *run, const char *name)
{
    return json_int(json_get(json_get(run->brief, "collection"), "settings"), name);
}

/* The plan's snapshot stays open for as long as a batch may still need it. */
static void go_to(Run *run, Step step)
{
    fleet_recall(run->fleet, run);
    run->step = step;
    run->not_before_ms = 0;
    const char *load = json_text(run->brief, "load");
    if (load && (step == READ || (step == SETTLE && !run->replan && !run->stopping)))
        fleet_hold(run->fleet, load, run->token);
    else if (load && step == OVER)
        fleet_leave(run->fleet, load);
    else if (load)
        fleet_release(run->fleet, load);
}

static bool succeed(Run *run, const json_t *counts)
{
    breakpoint("committed");
    log_about(run->brief, LOG_INFO, "succeeded: %" G_GINT64_FORMAT " written, %" G_GINT64_FORMAT " deleted",
              json_int(counts, "written"), json_int(counts, "deleted"));
    json_object_set_new(run->brief, "landed", json_true());
    go_to(run, CLEAN_UP);
    return true;
}

static void end(Run *run)
{
    json_auto_t *cause = run->cause ? error_to_json(run->cause) : NULL;
    g_autoptr(GError) error = NULL;
    if (!store_exec(run->store, "SELECT tidemark.run_end($1, $2, $3)", DB_ARGS(run->id, run->token, cause), &error))
        log_about(run->brief, LOG_WARN, "could not be ended: %s", error->message);
    else if (run->cause)
        log_about(run->brief, LOG_WARN, "failed: %s", run->cause->message);
    else
        log_about(run->brief, LOG_INFO, "cancelled");
    go_to(run, error || (run->step == SETTLE && !json_get(run->brief, "load")) ? OVER : CLEAN_UP);
}

/* Fails the run, or with no cause cancels it; if it may have published, only after settling. */
static void stop(Run *run, const GError *cause)
{
    bool cannot_settle = run->step == SETTLE && cause;
    if (!run->stopping && cause)
        run->cause = g_error_copy(cause);
    run->stopping = true;
    if (run->in_doubt && !cannot_settle)
        go_to(run, SETTLE);
    else
        end(run);
}

/* Each step has a function that fills in its next order, or sets `*order` to NULL if there is none
 * for now, and one that accepts a result. Both fail only if the database does. */

static bool order_settle(Run *run, const Worker *worker, json_t **order, GError **error)
{
    /* A task of our own may be frozen with the present token, so the fence needs a newer one. */
    json_auto_t *token =
        store_get_json(run->store, "SELECT tidemark.lease_advance($1, $2)", DB_ARGS(run->id, run->token), error);
    if (token)
        run->token = json_integer_value(token);
    return token != NULL;
}

static bool accept_settle(Run *run, const Report *report, GError **error)
{
    json_auto_t *standing = store_get_json(run->store, "SELECT tidemark.run_settle($1, $2, $3, $4)",
                                           DB_ARGS(run->id, run->token, report->result, run->replan), error);
    if (!standing)
        return false;
    if (json_flag(standing, "landed"))
        return succeed(run, json_get(report->result, "counts"));
    breakpoint("settled");
    run->in_doubt = run->replan = false;
    if (run->stopping) {
        end(run);
        return true;
    }
    go_to(run, json_get(standing, "plan") ? READ : PLAN);
    json_object_update(run->brief, standing);
    return true;
}

static bool accept_plan(Run *run, const Report *report, GError **error)
{
    const char *load = json_text(report->result, "load");
    json_t *plan = json_get(report->result, "plan");
    const json_t *batches = json_get(report->result, "batches");
    if (!store_exec(run->store, "SELECT tidemark.run_plan($1, $2, $3, $4, $5)",
                    DB_ARGS(run->id, run->token, load, plan, batches), error))
        return false;
    breakpoint("planned");
    log_about(run->brief, LOG_INFO, "planned %zu batches", json_array_size(batches));
    json_object_set_new(run->brief, "load", json_string(load));
    json_object_set(run->brief, "plan", plan);
    run->holding_ms = clock_now_ms() - report->elapsed_ms;
    run->has_read = false;
    go_to(run, READ);
    return true;
}

static bool store_pending(Run *run, GError **error)
{
    json_auto_t *notices = json_array();
    json_auto_t *pending = accumulator_to_checkpoint(json_get(run->merged, "accumulator"), notices);
    if (!store_exec(run->store, "SELECT tidemark.run_merge($1, $2, $3, $4)",
                    DB_ARGS(run->id, run->token, pending, notices), error))
        return false;
    breakpoint("merged");
    run->in_doubt = true;
    go_to(run, PUBLISH);
    return true;
}

static bool merge_if_all_read(Run *run, GError **error)
{
    json_auto_t *all_read =
        store_get_json(run->store, "SELECT to_json(tidemark.batch_all_done($1))", DB_ARGS(run->id), error);
    if (!json_is_true(all_read))
        return all_read != NULL;
    json_decref(run->merged);
    run->merged = merge_results(run->store, run->id, json_get(run->brief, "base"), json_get(run->brief, "plan"), error);
    if (!run->merged)
        return false;
    if (!json_get(run->merged, "states"))
        return store_pending(run, error);
    go_to(run, MERGE);
    return true;
}

static bool order_read(Run *run, const Worker *worker, json_t **order, GError **error)
{
    json_auto_t *claim = store_get_json(run->store, "SELECT tidemark.batch_claim($1, $2, $3)",
                                        DB_ARGS(run->id, run->token, worker_name(worker)), error);
    if (!json_is_null(claim))
        return claim && json_object_update(*order, claim) == 0;
    g_clear_pointer(order, json_decref);
    run->not_before_ms = clock_now_ms() + CLAIM_POLL_MS;
    return fleet_count_tasks(run->fleet, run) || merge_if_all_read(run, error);
}

static bool accept_read(Run *run, const Report *report, GError **error)
{
    breakpoint("collecting");
    const json_t *order = report->order, *result = report->result;
    bool stored =
        store_exec(run->store, "SELECT tidemark.batch_collect($1, $2, $3, $4, $5, $6, $7)",
                   DB_ARGS(run->id, run->token, json_int(order, "batch"), json_int(order, "attempt"),
                           json_int(result, "rows"), json_get(result, "accumulator"), json_get(result, "added")),
                   error);
    breakpoint("collected");
    run->has_read = true;
    return stored;
}

static bool order_merge(Run *run, const Worker *worker, json_t **order, GError **error)
{
    json_object_set(*order, "states", json_get(run->merged, "states"));
    return true;
}

static bool accept_merge(Run *run, const Report *report, GError **error)
{
    json_object_set(json_get(run->merged, "accumulator"), "state", json_get(report->result, "state"));
    return store_pending(run, error);
}

static bool order_publish(Run *run, const Worker *worker, json_t **order, GError **error)
{
    json_object_set(*order, "results", json_get(run->merged, "results"));
    json_object_set(*order, "columns", json_get(json_get(run->merged, "accumulator"), "columns") ?: json_null());
    return true;
}

static bool accept_publish(Run *run, const Report *report, GError **error)
{
    breakpoint("committing");
    return store_exec(run->store, "SELECT tidemark.run_commit($1, $2, $3)",
                      DB_ARGS(run->id, run->token, report->result), error) &&
           succeed(run, report->result);
}

static bool accept_clean_up(Run *run, const Report *report, GError **error)
{
    go_to(run, OVER);
    return true;
}

static const struct {
    const char *name;
    bool (*order)(Run *run, const Worker *worker, json_t **order, GError **error);
    bool (*accept)(Run *run, const Report *report, GError **error);
    Step retry_from;
} STEPS[] = {
    [SETTLE] = {"settle", order_settle, accept_settle, SETTLE},
    [PLAN] = {"plan", NULL, accept_plan, PLAN},
    [READ] = {"read", order_read, accept_read, READ},
    [MERGE] = {"merge", order_merge, accept_merge, MERGE},
    [PUBLISH] = {"publish", order_publish, accept_publish, SETTLE},
    [CLEAN_UP] = {"clean_up", NULL, accept_clean_up, CLEAN_UP},
};

static void handle_store_error(Run *run, const GError *error)
{
    if (error_is(error, ERROR_LEASE_LOST) || error_may_pass(error)) {
        log_about(run->brief, LOG_WARN, "let go: %s", error->message);
        run_let_go(run);
    } else {
        stop(run, error);
    }
}

static bool release_batch(Run *run, const json_t *order, const GError *cause, int delay_ms, GError **error)
{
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
    go_to(run, SETTLE);
    return true;
}

/* A worker that was asked to stop takes its snapshots along, and that must never be what fails a run. */
static bool may_plan_again(Run *run)
{
    return fleet_last_drain_ms(run->fleet) >= run->holding_ms ||
           run->replans++ < MAX(setting(run, "retries"), MIN_REPLANS);
}

static void repeat_step(Run *run, int delay_ms)
{
    if (run->step != READ)
        go_to(run, STEPS[run->step].retry_from);
    run->not_before_ms = clock_now_ms() + delay_ms;
}

/* The whole run waits, since its other batches would only be turned away too. Any result ends the wait. */
static bool wait_for_room(Run *run, const Report *report, GError **error)
{
    if (run->step == READ && !release_batch(run, report->order, NULL, 0, error))
        return false;
    if (run->step == READ && json_flag(json_get(run->brief, "plan"), "holds") && !run->has_read &&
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
    int64_t failures = run->step == READ ? json_int(report->order, "failures") + 1 : ++run->failures[run->step];
    int delay_ms = clock_backoff_ms(failures);
    if (run->step == READ && !release_batch(run, report->order, cause, delay_ms, error))
        return false;
    if (!error_is(cause, ERROR_TRANSIENT) || failures > setting(run, "retries")) {
        if (failures > 1)
            error_add_context(&cause, "gave up after %" G_GINT64_FORMAT " attempts", failures);
        stop(run, cause);
        return true;
    }
    log_about(report->order, LOG_WARN, "will %s again in %d ms: %s", STEPS[run->step].name, delay_ms, cause->message);
    repeat_step(run, run->step == READ ? 0 : delay_ms); /* a batch keeps its own time */
    return true;
}

static bool handle_task_error(Run *run, const Report *report, GError **error)
{
    if (run->step == CLEAN_UP) {
        log_about(run->brief, LOG_INFO, "left cleaning up for later: %s", report->error->message);
        go_to(run, OVER);
        return true;
    }
    if (error_is(report->error, ERROR_STALE_PLAN) && may_plan_again(run))
        return plan_again(run, report->error);
    if (error_is(report->error, ERROR_BUSY)) {
        run->busy_ms = run->busy_ms ?: clock_now_ms();
        if (clock_now_ms() - run->busy_ms <= setting(run, "timeout"))
            return wait_for_room(run, report, error);
    }
    return retry_or_stop(run, report, error);
}

static void count_slot_time(Run *run, int64_t elapsed_ms)
{
    run->used_ms += elapsed_ms;
    if (run->used_ms >= TURN_MS) {
        run->used_ms = 0;
        run->queued_us = g_get_real_time();
    }
}

static void handle_report(void *owner, const Report *report)
{
    Run *run = owner;
    run->not_before_ms = 0;
    count_slot_time(run, report->elapsed_ms);
    if (report->result && run->step != SETTLE)
        run->busy_ms = 0;
    g_autoptr(GError) error = NULL;
    if (report->result)
        STEPS[run->step].accept(run, report, &error);
    else if (report->error)
        handle_task_error(run, report, &error);
    else if (run->step == READ)
        release_batch(run, report->order, NULL, 0, &error);
    if (error)
        handle_store_error(run, error);
}

static void await_worker(Run *run, const char *connector)
{
    if (fleet_has_connector(run->fleet, connector)) {
        run->staffed_ms = clock_now_ms();
    } else if (run->step == CLEAN_UP) {
        go_to(run, OVER);
    } else if (clock_now_ms() - run->staffed_ms > setting(run, "timeout")) {
        g_autoptr(GError) cause = NULL;
        error_set(&cause, ERROR_TRANSIENT, "no worker with the %s connector came within the timeout. Start one",
                  connector);
        stop(run, cause);
    }
}

Rank run_rank(const Run *run)
{
    return (Rank){setting(run, "priority"), fleet_count_tasks(run->fleet, run), run->queued_us};
}

RunProgress run_advance(Run *run)
{
    int64_t limit = run->step == READ ? setting(run, "concurrency") : 1;
    if (run->step == OVER || clock_now_ms() < run->not_before_ms || fleet_count_tasks(run->fleet, run) >= limit)
        return RUN_WAITS;
    const char *connector = json_text(json_get(run->brief, "source"), "type");
    Worker *worker = fleet_find_room(run->fleet, connector);
    if (!worker) {
        await_worker(run, connector);
        return fleet_has_connector(run->fleet, connector) ? RUN_WANTS_SLOT : RUN_WAITS;
    }
    run->staffed_ms = clock_now_ms();

    Step step = run->step;
    json_auto_t *order = json_copy(run->brief);
    g_autoptr(GError) error = NULL;
    if (STEPS[step].order && !STEPS[step].order(run, worker, &order, &error)) {
        handle_store_error(run, error);
        return RUN_WAITS;
    }
    if (!order)
        return run->step != step ? RUN_MOVED : RUN_WAITS;
    json_object_update_new(order, json_pack("{ss sI so}", "kind", STEPS[step].name, "token", (json_int_t)run->token,
                                            "rank", rank_to_json(run_rank(run))));
    fleet_assign(run->fleet, worker, order, step == CLEAN_UP ? CLEAN_UP_TIMEOUT_MS : setting(run, "timeout"),
                 handle_report, run);
    return RUN_MOVED;
}

Run *run_new(Store *store, Fleet *fleet, const json_t *adopted)
{
    Run *run = g_new(Run, 1);
    *run = (Run){
        .store = store,
        .fleet = fleet,
        .id = json_int(adopted, "run"),
        .token = json_int(adopted, "token"),
        .brief = json_deep_copy(adopted),
        .staffed_ms = clock_now_ms(),
        .holding_ms = clock_now_ms() - WIRE_HOLD_ORPHANED_MS,
        .queued_us = g_get_real_time(),
        .in_doubt = json_flag(adopted, "in_doubt"),
    };
    breakpoint("leased");
    go_to(run, SETTLE);

    json_t *secrets = json_array();
    json_object_set_new(run->brief, "secrets", secrets);
    g_autoptr(GError) error = NULL;
    if (!store_unseal(store, json_get(run->brief, "collection"), secrets, &error) ||
        !store_unseal(store, json_get(run->brief, "source"), secrets, &error) ||
        !store_unseal(store, json_get(run->brief, "target"), secrets, &error)) {
        stop(run, error);
        run_let_go(run); /* with no settings, there is no cleaning up */
    } else if (json_flag(adopted, "cancel_requested")) {
        run_cancel(run);
    }
    return run;
}

void run_free(Run *run)
{
    json_decref(run->brief);
    json_decref(run->merged);
    g_clear_error(&run->cause);
    g_free(run);
}

void run_cancel(Run *run)
{
    if (run_holds_lease(run) && !run->stopping)
        stop(run, NULL);
}

void run_abort(Run *run)
{
    if (run_holds_lease(run))
        end(run);
    run_let_go(run);
}

void run_let_go(Run *run)
{
    go_to(run, OVER);
}

int64_t run_id(const Run *run)
{
    return run->id;
}

bool run_holds_lease(const Run *run)
{
    return run->step < CLEAN_UP;
}

bool run_is_over(const Run *run)
{
    return run->step == OVER;
}

void run_add_progress(const Run *run, json_t *description)
{
    json_object_set_new(description, "step", json_string(STEPS[run->step].name));
    json_object_set_new(description, "rows_in_flight", json_integer(fleet_count_rows(run->fleet, run)));
}

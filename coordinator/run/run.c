#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/run/run_internal.h"

enum {
    CLEAN_UP_TIMEOUT_MS = 60 * 1000,
    TURN_MS = 1000,  /* of slot time, after which a run goes behind its equals */
    WIDEN_MS = 5000, /* after a server had no room, a run may have one more task each time that this passes */
};

/* A Run, and what only this file needs to know of it. */
typedef struct {
    Run run;
    int64_t refused_ms; /* when a server last had no room for one of its tasks, or 0 */
    int64_t room;       /* how many of its tasks were still in flight then */
} Dispatch;

int64_t run_setting(const Run *run, const char *name)
{
    return json_int(json_get(json_get(run->brief, "collection"), "settings"), name);
}

/* The plan's snapshot stays open for as long as a batch may still need it. */
void run_go_to(Run *run, Step step)
{
    fleet_cancel_tasks(run->fleet, run);
    run->step = step;
    run->not_before_ms = 0;
    const char *load = json_text(run->brief, "load");
    if (load && (step == STEP_READ || (step == STEP_SETTLE && !run->replan && !run->stopping)))
        fleet_hold(run->fleet, load, run->token);
    else if (load && step == STEP_DONE)
        fleet_leave(run->fleet, load);
    else if (load)
        fleet_release(run->fleet, load);
}

static bool store_outcome(const Run *run, GError **error)
{
    json_auto_t *cause = run->cause ? error_to_json(run->cause) : NULL;

    /* The summary goes first, because ending the run raises its alert. */
    return store_exec(run->store,
                      "SELECT tidemark.lease_require($1, $2), tidemark.alert_set_summary($1, $3), "
                      "tidemark.run_end($1, $2, $4)",
                      DB_ARGS(run->id, run->token, json_text(cause, "summary"), cause), error);
}

void run_end(Run *run)
{
    g_autoptr(GError) error = NULL;
    if (!store_outcome(run, &error)) {
        log_about(run->brief, LOG_WARN, "could not be ended: %s", error->message);
        run_go_to(run, STEP_DONE);
        return;
    }

    if (run->cause) {
        g_autofree char *reason = error_describe(run->cause);
        log_about(run->brief, LOG_WARN, "failed: %s", reason);
    } else {
        log_about(run->brief, LOG_INFO, "cancelled");
    }

    bool has_no_staging = run->step == STEP_SETTLE && !json_get(run->brief, "load");
    run_go_to(run, has_no_staging ? STEP_DONE : STEP_CLEAN_UP);
}

static void keep_cause(Run *run, const GError *cause)
{
    run->cause = g_error_copy(cause);

    /* Whatever the class of the error, a request to a sink is made of rows, and the answer may repeat them. */
    if (run->step == STEP_WRITE && !error_summary(cause)) {
        g_autofree char *summary =
            g_strdup_printf("writing to %s did not succeed", json_text(json_get(run->brief, "sink"), "name"));
        error_set_summary(&run->cause, summary);
    }
}

void run_stop(Run *run, const GError *cause)
{
    if (!run->stopping && cause)
        keep_cause(run, cause);
    run->stopping = true;

    bool cannot_settle = run->step == STEP_SETTLE && cause;
    if (run->in_doubt && !cannot_settle)
        run_go_to(run, STEP_SETTLE);
    else
        run_end(run);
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
    Dispatch *dispatch = owner;
    Run *run = &dispatch->run;
    run->not_before_ms = 0;
    count_slot_time(run, report->elapsed_ms);

    if (report->result && run->step != STEP_SETTLE) {
        run->busy_ms = 0;
        run->throttles = 0;
    }
    if (error_is(report->error, ERROR_BUSY)) {
        dispatch->refused_ms = clock_now_ms();
        dispatch->room = fleet_count_tasks(run->fleet, run);
    }

    g_autoptr(GError) error = NULL;
    if (report->result)
        STEPS[run->step].accept(run, report, &error);
    else
        run_handle_task_failure(run, report, &error);
    if (error)
        run_handle_store_error(run, error);
}

static void await_worker(Run *run)
{
    if (fleet_has_connector(run->fleet, run->brief)) {
        run->staffed_ms = clock_now_ms();
    } else if (run->step == STEP_CLEAN_UP) {
        run_go_to(run, STEP_DONE);
    } else if (clock_now_ms() - run->staffed_ms > run_setting(run, "timeout")) {
        g_autoptr(GError) cause = NULL;
        error_set(&cause, ERROR_TRANSIENT, "no worker with the %s connector came within the timeout. Start one",
                  json_text(json_get(run->brief, "source"), "type"));
        run_stop(run, cause);
    }
}

Rank run_rank(const Run *run)
{
    return (Rank){run_setting(run, "priority"), fleet_count_tasks(run->fleet, run), run->queued_us};
}

/* How many tasks the run may have in flight. */
static int64_t task_limit(const Run *run)
{
    if (run->step != STEP_READ && run->step != STEP_WRITE)
        return 1;

    int64_t limit = run_setting(run, "concurrency");
    if (run->step == STEP_WRITE) {
        const json_t *sink = json_get(json_get(run->brief, "sink"), "settings");
        limit = MIN(limit, json_int(sink, "concurrency"));
    }

    /* Batches that each need two sessions of a small pool would otherwise take one each again, and all wait. */
    const Dispatch *dispatch = (const Dispatch *)run;
    if (dispatch->refused_ms) {
        int64_t regained = (clock_now_ms() - dispatch->refused_ms) / WIDEN_MS;
        limit = MIN(limit, MAX(dispatch->room, 1) + regained);
    }
    return limit;
}

RunProgress run_advance(Run *run)
{
    if (run->step == STEP_DONE || clock_now_ms() < run->not_before_ms)
        return RUN_WAITS;
    if (fleet_count_tasks(run->fleet, run) >= task_limit(run))
        return RUN_WAITS;

    Worker *worker = fleet_find_free_worker(run->fleet, run->brief);
    if (!worker) {
        await_worker(run);
        return fleet_has_connector(run->fleet, run->brief) ? RUN_WANTS_SLOT : RUN_WAITS;
    }
    run->staffed_ms = clock_now_ms();

    Step step = run->step;
    json_auto_t *order = json_copy(run->brief);
    g_autoptr(GError) error = NULL;
    if (STEPS[step].order && !STEPS[step].order(run, worker, &order, &error)) {
        run_handle_store_error(run, error);
        return RUN_WAITS;
    }
    if (!order)
        return run->step != step ? RUN_MOVED : RUN_WAITS;
    json_object_update_new(order, json_pack("{ss sI so}", "kind", STEPS[step].name, "token", (json_int_t)run->token,
                                            "rank", rank_to_json(run_rank(run))));
    fleet_assign(run->fleet, worker, order, step == STEP_CLEAN_UP ? CLEAN_UP_TIMEOUT_MS : run_setting(run, "timeout"),
                 handle_report, run);
    return RUN_MOVED;
}

Run *run_new(Store *store, Fleet *fleet, const json_t *adopted)
{
    Dispatch *dispatch = g_new0(Dispatch, 1);
    Run *run = &dispatch->run;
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
    run_go_to(run, STEP_SETTLE);

    g_autoptr(GError) error = NULL;
    if (!store_unseal_brief(store, run->brief, &error)) {
        run_stop(run, error);
        run_detach(run); /* with no settings, there is no cleaning up */
    } else if (json_flag(adopted, "cancel_requested")) {
        run_cancel(run);
    }
    return run;
}

void run_free(Run *run)
{
    json_decref(run->brief);
    json_decref(run->merged);
    json_decref(run->unwritten);
    g_clear_error(&run->cause);
    g_free(run);
}

void run_cancel(Run *run)
{
    if (run_holds_lease(run) && !run->stopping)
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
    return run->id;
}

bool run_holds_lease(const Run *run)
{
    return run->step < STEP_CLEAN_UP;
}

bool run_started_another(Run *run)
{
    bool has_news = run->has_started_another;
    run->has_started_another = false;
    return has_news;
}

bool run_is_over(const Run *run)
{
    return run->step == STEP_DONE;
}

void run_add_progress(const Run *run, json_t *description)
{
    json_object_set_new(description, "step", json_string(STEPS[run->step].name));
    json_object_set_new(description, "waits_for", json_string(run->waits_for));
    json_object_set_new(description, "rows_in_flight", json_integer(fleet_count_rows(run->fleet, run)));
}

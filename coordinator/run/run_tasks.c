/* Sends the tasks of a run's present step, and takes their reports. run_internal.h explains the state machine. */
#include "common/base/clock.h"
#include "coordinator/run/retry.h"
#include "coordinator/run/steps.h"

enum {
    CLEAN_UP_TIMEOUT_MS = 60 * 1000,
    TURN_MS = 1000,        /* of slot time, after which a run goes behind its equals; see slot_sharing.h */
    REGAIN_TASK_MS = 5000, /* after a server was busy, a run may have one more task each time that this passes */
};

Rank run_rank(const Run *run)
{
    return (Rank){
        .priority = run->context->collection->priority,
        .tasks = fleet_count_tasks(run->fleet, run),
        .queued_us = run->queued_us,
    };
}

/* Counts a task's time against the run's turn, and sends the run to the back of the queue once the turn is used up. */
static void count_slot_time(Run *run, int64_t elapsed_ms)
{
    run->slot_time_ms += elapsed_ms;
    if (run->slot_time_ms >= TURN_MS) {
        run->slot_time_ms = 0;
        run->queued_us = g_get_real_time();
    }
}

/* Notes what a report shows about whether servers have room for the run. */
static void update_refusals(Run *run, const Report *report)
{
    Refusals *refusals = &run->refusals;

    /* A publish that was refused is tried again by way of settling. If the success of settling restarted the clock, a
     * run whose every publish is refused would go round for ever. */
    if (report->result && run->step != STEP_SETTLE) {
        refusals->since_ms = 0;
        refusals->rate_limit_count = 0;
    }

    if (error_is(report->error, ERROR_BUSY)) {
        refusals->last_busy_ms = clock_now_ms();
        refusals->tasks_admitted = fleet_count_tasks(run->fleet, run);
    }
}

/* The ReportHandler of a run's tasks. A report is always of the present step, since run_go_to() cancels all tasks. */
static void handle_report(void *owner, const Report *report)
{
    Run *run = owner;
    run->not_before_ms = 0; /* the task's end may be what the run was waiting for */
    count_slot_time(run, report->elapsed_ms);
    update_refusals(run, report);

    g_autoptr(GError) error = NULL;
    bool is_handled;
    if (report->result)
        is_handled = STEPS[run->step].accept_result(run, report, &error);
    else
        is_handled = retry_handle_task_failure(run, report, &error);

    if (!is_handled)
        retry_handle_step_error(run, error);
}

/* How many tasks the run may have in flight now. */
static int64_t find_task_limit(const Run *run)
{
    if (!run_step_has_batches(run))
        return 1;

    int64_t limit = run->context->collection->concurrency;
    if (run->step == STEP_WRITE)
        limit = MIN(limit, json_int(run->context->write_back_target->settings, "concurrency"));

    /* After a server was busy, the run starts from the number of tasks that the server had admitted, and grows slowly.
     * Otherwise batches that each need two sessions of a small pool would take one each again, and all wait. */
    const Refusals *refusals = &run->refusals;
    if (refusals->last_busy_ms) {
        int64_t regained = (clock_now_ms() - refusals->last_busy_ms) / REGAIN_TASK_MS;
        limit = MIN(limit, MAX(refusals->tasks_admitted, 1) + regained);
    }
    return limit;
}

static void fail_for_lack_of_worker(Run *run)
{
    /* The source's connection may have been removed while the run had no coordinator. */
    const Connection *source = run->context->source;
    const char *connector = source ? source->type : "source's";

    g_autoptr(GError) failure = NULL;
    error_set(&failure, ERROR_TRANSIENT, "no worker with the %s connector came within the timeout. Start one",
              connector);
    run_stop(run, failure);
}

/* Decides what becomes of a run for which no worker has a free slot. */
static RunProgress wait_for_worker(Run *run)
{
    /* A run waits for as long as it takes, if the workers are merely occupied. */
    if (fleet_can_serve(run->fleet, run->context)) {
        run->had_worker_ms = clock_now_ms();
        return RUN_WANTS_SLOT;
    }

    if (run->step == STEP_CLEAN_UP) {
        run_go_to(run, STEP_DONE); /* the next run cleans up */
    } else if (clock_now_ms() - run->had_worker_ms > run->context->collection->timeout_ms) {
        fail_for_lack_of_worker(run);
    }
    return RUN_WAITS;
}

/* Frees a request of a run, but not the context, which the request has only borrowed and which may be gone by now. */
static void free_request(TaskRequest *request)
{
    request->run = NULL;
    task_request_free(request);
}

/* Takes over `request`. */
static void send_task(Run *run, Worker *worker, TaskRequest *request)
{
    Rank rank = run_rank(run);
    Assignment assignment = {
        .request = request,
        .free_request = free_request,
        .rank = &rank,
        .timeout_ms = run->context->collection->timeout_ms,
        .handler = handle_report,
        .owner = run,
    };
    if (run->step == STEP_CLEAN_UP)
        assignment.timeout_ms = CLEAN_UP_TIMEOUT_MS;
    fleet_assign(run->fleet, worker, &assignment);
}

/* Has the present step fill in its next request, and sends that to `worker` if there is one. */
static RunProgress send_next_task(Run *run, Worker *worker)
{
    Step step = run->step;
    TaskRequest *request = task_request_new(STEPS[step].kind, run->context);
    g_autoptr(GError) error = NULL;
    NextTask next = NEXT_TASK_READY;
    if (STEPS[step].fill_request)
        next = STEPS[step].fill_request(run, worker, request, &error);

    if (next == NEXT_TASK_READY) {
        send_task(run, worker, request);
        return RUN_MOVED;
    }

    free_request(request);
    if (next == NEXT_TASK_FAILED) {
        retry_handle_step_error(run, error);
        return RUN_WAITS;
    }

    /* A step that has no task left may have moved the run on to the next. */
    return run->step == step ? RUN_WAITS : RUN_MOVED;
}

RunProgress run_advance(Run *run)
{
    if (run->step == STEP_DONE || clock_now_ms() < run->not_before_ms)
        return RUN_WAITS;
    if (fleet_count_tasks(run->fleet, run) >= find_task_limit(run))
        return RUN_WAITS;

    /* The worker is found first, because claiming a batch starts an attempt, which is stored with the worker's name. */
    Worker *worker = fleet_find_free_worker(run->fleet, run->context);
    if (!worker)
        return wait_for_worker(run);

    run->had_worker_ms = clock_now_ms();
    return send_next_task(run, worker);
}

void run_add_progress(const Run *run, json_t *description)
{
    json_object_set_new(description, "step", json_string(task_kind_name(STEPS[run->step].kind)));
    if (run->waits_for)
        json_object_set_new(description, "waits_for", json_string(run->waits_for));
    json_object_set_new(description, "rows_in_flight", json_integer(fleet_count_rows(run->fleet, run)));
}

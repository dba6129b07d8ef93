#include "coordinator/dispatch/fleet.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "coordinator/dispatch/snapshot_holds.h"

/* A worker's count of rows is cut to this, so that no sum of counts can overflow. */
static const int64_t MAX_BELIEVED_ROWS = INT64_C(1) << 40;

/* A task in flight. */
typedef struct {
    char *id; /* a number that grows with each task. It is text, because heartbeats use it as a key */
    Worker *worker;
    TaskRequest *request;
    void (*free_request)(TaskRequest *request);
    ReportHandler handler;
    void *owner;
    int64_t rows; /* read so far */
    int64_t assigned_ms;
    int64_t confirmed_ms; /* when its worker last listed it in a heartbeat */
    int64_t timeout_ms;
} SentTask;

struct Fleet {
    Wire *wire;
    char *coordinator; /* this process's name */
    int timeout_ms;    /* how long a worker may be silent */
    WorkerRequestHandler answer;
    void *answer_context;

    GPtrArray *workers; /* of Worker */
    GPtrArray *tasks;   /* of SentTask */
    SnapshotHolds *holds;
    json_t *waiting_rank; /* from fleet_set_waiting_rank(), or NULL */

    int64_t last_drain_ms;
    int64_t last_task_number;
    int64_t next_heartbeat_ms;
};

static void free_task(SentTask *task)
{
    if (task->free_request)
        task->free_request(task->request);
    g_free(task->id);
    g_free(task);
}

/* Takes a task off the list of those in flight, and off its worker's count. The caller frees it. */
static void remove_task(Fleet *fleet, SentTask *task)
{
    g_ptr_array_remove(fleet->tasks, task);
    task->worker->task_count--;
}

Fleet *fleet_new(Wire *wire, const char *coordinator, int timeout_ms, WorkerRequestHandler answer, void *context)
{
    Fleet *fleet = g_new(Fleet, 1);
    *fleet = (Fleet){
        .wire = wire,
        .coordinator = g_strdup(coordinator),
        .timeout_ms = timeout_ms,
        .answer = answer,
        .answer_context = context,
        .workers = known_workers_new(),
        .tasks = g_ptr_array_new(),
        .holds = snapshot_holds_new(),
    };
    return fleet;
}

void fleet_free(Fleet *fleet)
{
    list_each (SentTask, task, fleet->tasks)
        free_task(task);
    g_ptr_array_unref(fleet->tasks);
    g_ptr_array_unref(fleet->workers);
    snapshot_holds_free(fleet->holds);
    json_decref(fleet->waiting_rank);
    g_free(fleet->coordinator);
    wire_free(fleet->wire);
    g_free(fleet);
}

/* Tells a worker which tasks and snapshots we still want of it. It drops any others that it has for us. */
static void send_heartbeat(Fleet *fleet, const Worker *worker)
{
    json_auto_t *tasks = json_object();
    list_each (const SentTask, task, fleet->tasks)
        if (task->worker == worker)
            json_object_set_new(tasks, task->id, json_true());

    json_auto_t *holds = snapshot_holds_to_json(fleet->holds);
    json_auto_t *heartbeat = json_pack("{ss si sO sO sO*}", "coordinator", fleet->coordinator, "timeout_ms",
                                       fleet->timeout_ms, "tasks", tasks, "holds", holds, "wants", fleet->waiting_rank);
    wire_send(fleet->wire, worker->peer, "heartbeat", heartbeat);
}

/* Notes that the tasks which a worker's last heartbeat lists are alive, and how far each has got. */
static void confirm_tasks(Fleet *fleet, const Worker *worker)
{
    list_each (SentTask, task, fleet->tasks) {
        const json_t *rows = json_get(worker->heartbeat->task_rows, task->id);
        if (task->worker == worker && rows) {
            task->rows = CLAMP(json_integer_value(rows), 0, MAX_BELIEVED_ROWS);
            task->confirmed_ms = worker->heard_ms;
        }
    }
}

static void handle_heartbeat(Fleet *fleet, GBytes *peer, const json_t *message)
{
    g_autoptr(GError) error = NULL;
    WorkerHeartbeat *heartbeat = worker_heartbeat_from_json(message, &error);
    if (!heartbeat) {
        log_debug("ignored a message: %s", error->message);
        return;
    }

    if (!known_workers_find(fleet->workers, heartbeat->name)) {
        log_info("worker %s joined", heartbeat->name);
        fleet->next_heartbeat_ms = 0;
    }

    const Worker *worker = known_workers_record(fleet->workers, peer, heartbeat);
    if (heartbeat->state != WORKER_STATE_SERVING)
        fleet->last_drain_ms = worker->heard_ms;
    confirm_tasks(fleet, worker);
}

/* Reports a task's end to its owner, and frees the task. `result` and `error` may each be NULL. */
static void end_task(Fleet *fleet, SentTask *task, const TaskResult *result, const GError *error)
{
    Report report = {
        .request = task->request,
        .result = result,
        .error = error,
        .elapsed_ms = clock_now_ms() - task->assigned_ms,
    };

    /* The task leaves the list first, since the handler may count, assign and cancel its owner's tasks. */
    remove_task(fleet, task);
    task->handler(task->owner, &report);
    free_task(task);
}

/* Returns NULL if no task in flight has that id. `id` may be NULL. */
static SentTask *find_task(const Fleet *fleet, const char *id)
{
    list_each (SentTask, task, fleet->tasks)
        if (g_strcmp0(task->id, id) == 0)
            return task;
    return NULL;
}

static void handle_report(Fleet *fleet, const json_t *message)
{
    /* A report may be meant for the process that had this address before us, whose tasks had the same ids. */
    if (!json_text_is(message, "coordinator", fleet->coordinator))
        return;

    /* The task may have been cancelled or given up since. */
    SentTask *task = find_task(fleet, json_text(message, "task"));
    if (!task)
        return;

    /* A worker that had no slot for the task gets no other until its next heartbeat says how many it has. */
    if (json_flag(message, "busy"))
        task->worker->slots = 0;

    /* A result that cannot be decoded leaves an error in its place, and so fails the task. */
    g_autoptr(TaskResult) result = NULL;
    g_autoptr(GError) error = NULL;
    if (json_get(message, "result"))
        result = report_decode_result(task->request->kind, json_get(message, "result"), &error);
    if (json_get(message, "error") && !error)
        error = error_from_json(json_get(message, "error"));

    end_task(fleet, task, result, error);
}

/* Answers what a running task has asked. The wire calls such a request a question. */
static void handle_worker_request(Fleet *fleet, GBytes *peer, const json_t *request)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *result = fleet->answer(fleet->answer_context, request, &error);

    /* A worker repeats a request until it gets an answer, so silence has it try again. */
    if (error_is_retryable(error))
        return;

    json_auto_t *answer = json_pack("{ss sO* sO* sO*}", "coordinator", fleet->coordinator, "slot",
                                    json_get(request, "slot"), "number", json_get(request, "number"), "result", result);
    if (error)
        json_object_set_new(answer, "error", error_to_json(error));
    wire_send(fleet->wire, peer, "answer", answer);
}

void fleet_handle_message(Fleet *fleet, GBytes *peer, const json_t *message)
{
    if (json_text_is(message, "type", "heartbeat"))
        handle_heartbeat(fleet, peer, message);
    else if (json_text_is(message, "type", "report"))
        handle_report(fleet, message);
    else if (json_text_is(message, "type", "question"))
        handle_worker_request(fleet, peer, message);
}

static void handle_waiting_messages(Fleet *fleet)
{
    for (;;) {
        g_autoptr(GBytes) peer = NULL;
        json_auto_t *message = wire_receive(fleet->wire, &peer);
        if (!message)
            return;
        fleet_handle_message(fleet, peer, message);
    }
}

/* Fails if the task's worker has stopped listing it, or if its deadline has passed. */
static bool check_task_in_time(const Fleet *fleet, const SentTask *task, int64_t now_ms, GError **error)
{
    if (now_ms - task->confirmed_ms > fleet->timeout_ms)
        return fail(error, ERROR_TRANSIENT, "worker %s stopped answering", task->worker->heartbeat->name);

    if (now_ms - task->assigned_ms > task->timeout_ms) {
        g_autofree char *timeout = duration_format(task->timeout_ms);
        return fail(error, ERROR_TRANSIENT, "the %s task passed its deadline of %s. If it needs more, raise timeout",
                    task_kind_name(task->request->kind), timeout);
    }
    return true;
}

/* Returns the first task that is overdue, and sets `error` to why. Returns NULL if none is. */
static SentTask *find_overdue_task(const Fleet *fleet, int64_t now_ms, GError **error)
{
    list_each (SentTask, task, fleet->tasks)
        if (!check_task_in_time(fleet, task, now_ms, error))
            return task;
    return NULL;
}

static void end_overdue_tasks(Fleet *fleet, int64_t now_ms)
{
    /* The search starts afresh each time, because a task's handler may cancel any of the others. */
    for (;;) {
        g_autoptr(GError) error = NULL;
        SentTask *task = find_overdue_task(fleet, now_ms, &error);
        if (!task)
            return;

        fleet->next_heartbeat_ms = 0; /* so that the worker kills it now */
        end_task(fleet, task, NULL, error);
    }
}

/* Sends each worker a heartbeat, or forgets the worker if it has gone and has no task left. */
static void beat_or_forget_workers(Fleet *fleet, int64_t now_ms)
{
    for (int i = (int)fleet->workers->len - 1; i >= 0; i--) {
        const Worker *worker = fleet->workers->pdata[i];
        bool is_silent = now_ms - worker->heard_ms > fleet->timeout_ms;
        bool is_gone = is_silent || worker->heartbeat->state == WORKER_STATE_STOPPED;

        if (is_gone && worker->task_count == 0) {
            log_info("worker %s left", worker->heartbeat->name);
            g_ptr_array_remove_index(fleet->workers, i);
        } else {
            send_heartbeat(fleet, worker);
        }
    }
}

void fleet_serve(Fleet *fleet)
{
    /* Messages come first. If this process has stalled, they show which workers were alive all the while. */
    handle_waiting_messages(fleet);

    int64_t now_ms = clock_now_ms();
    end_overdue_tasks(fleet, now_ms);

    if (now_ms >= fleet->next_heartbeat_ms) {
        fleet->next_heartbeat_ms = now_ms + wire_heartbeat_interval_ms(fleet->timeout_ms);
        snapshot_holds_expire(fleet->holds, now_ms);
        beat_or_forget_workers(fleet, now_ms);
    }
}

const GPtrArray *fleet_workers(const Fleet *fleet)
{
    return fleet->workers;
}

bool fleet_can_serve(const Fleet *fleet, const RunContext *run)
{
    return known_workers_can_serve(fleet->workers, run);
}

Worker *fleet_find_free_worker(const Fleet *fleet, const RunContext *run)
{
    /* A worker that has been quiet for a third of its timeout keeps its tasks for now, but gets no more to lose. */
    int64_t heard_since_ms = clock_now_ms() - fleet->timeout_ms / 3;
    return known_workers_choose(fleet->workers, run, heard_since_ms);
}

int64_t fleet_last_drain_ms(const Fleet *fleet)
{
    return fleet->last_drain_ms;
}

void fleet_set_waiting_rank(Fleet *fleet, const Rank *rank)
{
    json_t *encoded = NULL;
    if (rank)
        encoded = rank_to_json(*rank);

    /* Workers go by the rank that they last heard, so a change brings the next heartbeat forward. */
    bool is_unchanged = (!encoded && !fleet->waiting_rank) || json_equal(encoded, fleet->waiting_rank);
    if (!is_unchanged)
        fleet->next_heartbeat_ms = MIN(fleet->next_heartbeat_ms, clock_now_ms() + WIRE_PROMPT_HEARTBEAT_MS);
    json_replace(&fleet->waiting_rank, encoded);
}

void fleet_assign(Fleet *fleet, Worker *worker, const Assignment *assignment)
{
    fleet->last_task_number++;
    SentTask *task = g_new(SentTask, 1);
    *task = (SentTask){
        .id = g_strdup_printf("%" G_GINT64_FORMAT, fleet->last_task_number),
        .worker = worker,
        .request = assignment->request,
        .free_request = assignment->free_request,
        .handler = assignment->handler,
        .owner = assignment->owner,
        .assigned_ms = clock_now_ms(),
        .confirmed_ms = clock_now_ms(),
        .timeout_ms = assignment->timeout_ms,
    };
    g_ptr_array_add(fleet->tasks, task);
    worker->task_count++;

    json_auto_t *message = task_request_to_json(task->request);
    json_object_set_new(message, "coordinator", json_string(fleet->coordinator));
    json_object_set_new(message, "task", json_string(task->id));
    if (assignment->rank)
        json_object_set_new(message, "rank", rank_to_json(*assignment->rank));
    wire_send(fleet->wire, worker->peer, "order", message);
}

void fleet_cancel_tasks(Fleet *fleet, const void *owner)
{
    for (int i = (int)fleet->tasks->len - 1; i >= 0; i--) {
        SentTask *task = fleet->tasks->pdata[i];
        if (task->owner != owner)
            continue;

        /* The heartbeat that no longer lists the task goes out now, so that its slot is free before the next request
         * arrives. */
        remove_task(fleet, task);
        send_heartbeat(fleet, task->worker);
        free_task(task);
    }
}

int fleet_count_tasks(const Fleet *fleet, const void *owner)
{
    int count = 0;
    list_each (const SentTask, task, fleet->tasks)
        if (task->owner == owner)
            count++;
    return count;
}

int64_t fleet_count_rows(const Fleet *fleet, const void *owner)
{
    int64_t rows = 0;
    list_each (const SentTask, task, fleet->tasks)
        if (task->owner == owner)
            rows += task->rows;
    return rows;
}

void fleet_keep_snapshot(Fleet *fleet, const char *staging_name, int64_t token)
{
    snapshot_holds_keep(fleet->holds, staging_name, token);
}

void fleet_leave_snapshot(Fleet *fleet, const char *staging_name)
{
    snapshot_holds_leave(fleet->holds, staging_name);
}

void fleet_release_snapshot(Fleet *fleet, const char *staging_name)
{
    if (!snapshot_holds_release(fleet->holds, staging_name))
        return;

    /* We do not know which worker has the snapshot, and the source should not keep it longer than it must. */
    list_each (const Worker, worker, fleet->workers)
        send_heartbeat(fleet, worker);
}

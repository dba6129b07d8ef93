#include "coordinator/dispatch/fleet.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"

static const int64_t MAX_BELIEVED_ROWS = INT64_C(1) << 40;

struct Worker {
    char *name;
    GBytes *peer;
    json_t *beat;  /* its last heartbeat */
    int64_t slots; /* those that other coordinators are not using */
    int tasks;
    int64_t heard_ms;
};

typedef struct {
    char *id;
    Worker *worker;
    json_t *order;
    ReportHandler handler;
    void *owner;
    int64_t rows;
    int64_t confirmed_ms; /* when its worker last listed it */
    int64_t assigned_ms;
    int64_t timeout_ms;
} Task;

struct Fleet {
    Wire *wire;
    char *coordinator;
    int timeout_ms;
    QuestionHandler answer;
    void *answer_context;
    GPtrArray *workers;
    GPtrArray *tasks;
    json_t *holds; /* {load: token}, where 0 is for one that has been left */
    json_t *left;  /* {load: when} */
    json_t *wants;
    int64_t last_drain_ms;
    int64_t last_task;
    int64_t next_beat_ms;
};

static void worker_free(void *data)
{
    Worker *worker = data;
    g_free(worker->name);
    g_bytes_unref(worker->peer);
    json_decref(worker->beat);
    g_free(worker);
}

static void task_free(void *data)
{
    Task *task = data;
    task->worker->tasks--;
    g_free(task->id);
    json_decref(task->order);
    g_free(task);
}

Fleet *fleet_new(Wire *wire, const char *coordinator, int timeout_ms, QuestionHandler answer, void *context)
{
    Fleet *fleet = g_new(Fleet, 1);
    *fleet = (Fleet){
        .wire = wire,
        .coordinator = g_strdup(coordinator),
        .timeout_ms = timeout_ms,
        .answer = answer,
        .answer_context = context,
        .workers = g_ptr_array_new_with_free_func(worker_free),
        .tasks = g_ptr_array_new_with_free_func(task_free),
        .holds = json_object(),
        .left = json_object(),
    };
    return fleet;
}

void fleet_free(Fleet *fleet)
{
    g_ptr_array_unref(fleet->tasks);
    g_ptr_array_unref(fleet->workers);
    json_decref(fleet->holds);
    json_decref(fleet->left);
    json_decref(fleet->wants);
    g_free(fleet->coordinator);
    wire_free(fleet->wire);
    g_free(fleet);
}

static void send_heartbeat(Fleet *fleet, const Worker *worker)
{
    json_auto_t *tasks = json_object();
    for (unsigned i = 0; i < fleet->tasks->len; i++) {
        const Task *task = fleet->tasks->pdata[i];
        if (task->worker == worker)
            json_object_set_new(tasks, task->id, json_true());
    }
    json_auto_t *beat = json_pack("{ss si sO sO sO*}", "coordinator", fleet->coordinator, "timeout_ms",
                                  fleet->timeout_ms, "tasks", tasks, "holds", fleet->holds, "wants", fleet->wants);
    wire_send(fleet->wire, worker->peer, "heartbeat", beat);
}

static Worker *find_worker(const Fleet *fleet, const char *name)
{
    for (unsigned i = 0; i < fleet->workers->len; i++)
        if (g_strcmp0(((Worker *)fleet->workers->pdata[i])->name, name) == 0)
            return fleet->workers->pdata[i];
    return NULL;
}

static bool is_serving(const Worker *worker)
{
    return json_text_is(worker->beat, "state", "serving");
}

static bool any_has_program(const Fleet *fleet, const char *program)
{
    for (unsigned i = 0; i < fleet->workers->len; i++)
        if (json_has_text(json_get(((Worker *)fleet->workers->pdata[i])->beat, "programs"), program))
            return true;
    return false;
}

/* Where no worker has a connection's program, any may say so. */
static bool can_reach(const Fleet *fleet, const Worker *worker, const json_t *connection)
{
    const char *program = json_string_value(json_array_get(json_get(json_get(connection, "settings"), "command"), 0));
    return !connection || (json_has_text(json_get(worker->beat, "connectors"), json_text(connection, "type")) &&
                           (!program || json_has_text(json_get(worker->beat, "programs"), program) ||
                            !any_has_program(fleet, program)));
}

static bool serves(const Fleet *fleet, const Worker *worker, const json_t *order)
{
    return is_serving(worker) && can_reach(fleet, worker, json_get(order, "source")) &&
           can_reach(fleet, worker, json_get(order, "sink"));
}

static void hear_heartbeat(Fleet *fleet, GBytes *peer, const json_t *beat)
{
    Worker *worker = find_worker(fleet, json_text(beat, "worker"));
    if (!worker) {
        worker = g_new0(Worker, 1);
        worker->name = g_strdup(json_text(beat, "worker"));
        g_ptr_array_add(fleet->workers, worker);
        log_info("worker %s joined", worker->name);
        fleet->next_beat_ms = 0;
    }
    g_bytes_unref(worker->peer);
    worker->peer = g_bytes_ref(peer);
    json_decref(worker->beat);
    worker->beat = json_incref((json_t *)beat);
    worker->slots = CLAMP(json_int(beat, "slots"), 0, INT_MAX);
    worker->heard_ms = clock_now_ms();
    if (!is_serving(worker))
        fleet->last_drain_ms = worker->heard_ms;

    for (unsigned i = 0; i < fleet->tasks->len; i++) {
        Task *task = fleet->tasks->pdata[i];
        const json_t *rows = json_get(json_get(beat, "tasks"), task->id);
        if (task->worker == worker && rows) {
            task->rows = CLAMP(json_integer_value(rows), 0, MAX_BELIEVED_ROWS);
            task->confirmed_ms = worker->heard_ms;
        }
    }
}

/* The task is gone before its owner hears, so the handler is free to assign and recall. */
static void end_task(Fleet *fleet, unsigned index, const json_t *result, const GError *error)
{
    const Task *task = fleet->tasks->pdata[index];
    ReportHandler handler = task->handler;
    void *owner = task->owner;
    json_auto_t *order = json_incref(task->order);
    Report report = {order, result, error, clock_now_ms() - task->assigned_ms};
    g_ptr_array_remove_index(fleet->tasks, index);
    handler(owner, &report);
}

static void hear_report(Fleet *fleet, const json_t *report)
{
    if (!json_text_is(report, "coordinator", fleet->coordinator))
        return; /* meant for the process that had this address before us */
    for (unsigned i = 0; i < fleet->tasks->len; i++) {
        const Task *task = fleet->tasks->pdata[i];
        if (!json_text_is(report, "task", task->id))
            continue;
        if (json_flag(report, "busy"))
            task->worker->slots = 0; /* until its next heartbeat */
        g_autoptr(GError) error = json_get(report, "error") ? error_from_json(json_get(report, "error")) : NULL;
        end_task(fleet, i, json_get(report, "result"), error);
        return;
    }
}

static bool end_overdue_task(Fleet *fleet, int64_t now_ms)
{
    for (unsigned i = 0; i < fleet->tasks->len; i++) {
        const Task *task = fleet->tasks->pdata[i];
        g_autoptr(GError) error = NULL;
        if (now_ms - task->confirmed_ms > fleet->timeout_ms) {
            error_set(&error, ERROR_TRANSIENT, "worker %s stopped answering", task->worker->name);
        } else if (now_ms - task->assigned_ms > task->timeout_ms) {
            g_autofree char *timeout = duration_format(task->timeout_ms);
            error_set(&error, ERROR_TRANSIENT, "the %s task passed its deadline of %s. If it needs more, raise timeout",
                      json_text(task->order, "kind"), timeout);
        } else {
            continue;
        }
        fleet->next_beat_ms = 0;
        end_task(fleet, i, NULL, error);
        return true;
    }
    return false;
}

static void hear_question(Fleet *fleet, GBytes *peer, const json_t *question)
{
    g_autoptr(GError) error = NULL;
    json_t *result = fleet->answer(fleet->answer_context, question, &error);
    json_auto_t *answer = json_pack("{ss sO* sO* so* so*}", "coordinator", fleet->coordinator, "slot",
                                    json_get(question, "slot"), "number", json_get(question, "number"), "result",
                                    result, "error", error ? error_to_json(error) : NULL);
    if (!error_is_retryable(error))
        wire_send(fleet->wire, peer, "answer", answer);
}

void fleet_handle_message(Fleet *fleet, GBytes *peer, const json_t *message)
{
    if (json_text_is(message, "type", "heartbeat") && json_text(message, "worker"))
        hear_heartbeat(fleet, peer, message);
    else if (json_text_is(message, "type", "report"))
        hear_report(fleet, message);
    else if (json_text_is(message, "type", "question"))
        hear_question(fleet, peer, message);
}

static void forget_left_holds(Fleet *fleet, int64_t now_ms)
{
    json_auto_t *left = json_copy(fleet->left);
    json_each_member (load, when, left) {
        if (now_ms - json_integer_value(when) > WIRE_HOLD_ORPHANED_MS) {
            json_object_del(fleet->holds, load);
            json_object_del(fleet->left, load);
        }
    }
}

void fleet_serve(Fleet *fleet)
{
    /* Messages come first: after a stall of our own, the queue shows who is still alive. */
    for (;;) {
        g_autoptr(GBytes) peer = NULL;
        json_auto_t *message = wire_receive(fleet->wire, &peer);
        if (!message)
            break;
        fleet_handle_message(fleet, peer, message);
    }

    int64_t now_ms = clock_now_ms();
    while (end_overdue_task(fleet, now_ms))
        continue;
    if (now_ms < fleet->next_beat_ms)
        return;
    fleet->next_beat_ms = now_ms + wire_beat_ms(fleet->timeout_ms);
    forget_left_holds(fleet, now_ms);
    for (unsigned i = fleet->workers->len; i-- > 0;) {
        const Worker *worker = fleet->workers->pdata[i];
        bool gone = now_ms - worker->heard_ms > fleet->timeout_ms || json_text_is(worker->beat, "state", "stopped");
        if (!gone || worker->tasks) {
            send_heartbeat(fleet, worker);
        } else {
            log_info("worker %s left", worker->name);
            g_ptr_array_remove_index(fleet->workers, i);
        }
    }
}

bool fleet_has_connector(const Fleet *fleet, const json_t *order)
{
    for (unsigned i = 0; i < fleet->workers->len; i++)
        if (serves(fleet, fleet->workers->pdata[i], order))
            return true;
    return false;
}

int64_t fleet_last_drain_ms(const Fleet *fleet)
{
    return fleet->last_drain_ms;
}

json_t *fleet_describe(const Fleet *fleet)
{
    json_t *workers = json_array();
    for (unsigned i = 0; i < fleet->workers->len; i++) {
        const Worker *worker = fleet->workers->pdata[i];
        const json_t *beat = worker->beat;
        json_array_append_new(
            workers, json_pack("{ss ss? ss? si si sO?}", "worker", worker->name, "version", json_text(beat, "version"),
                               "state", json_text(beat, "state"), "slots", (int)json_int(beat, "limit"), "running",
                               (int)json_int(beat, "running"), "connectors", json_get(beat, "connectors")));
    }
    return workers;
}

json_t *fleet_describe_connectors(const Fleet *fleet)
{
    json_t *catalog = json_pack("{s[] s{}}", "descriptions", "faults");
    for (unsigned i = fleet->workers->len; i-- > 0;) {
        const json_t *beat = ((Worker *)fleet->workers->pdata[i])->beat;
        json_array_extend(json_get(catalog, "descriptions"), json_get(beat, "descriptions"));
        json_object_update(json_get(catalog, "faults"), json_get(beat, "faults"));
    }
    return catalog;
}

void fleet_want(Fleet *fleet, const Rank *rank)
{
    json_t *wants = rank ? rank_to_json(*rank) : NULL;
    if ((wants || fleet->wants) && !json_equal(wants, fleet->wants))
        fleet->next_beat_ms = MIN(fleet->next_beat_ms, clock_now_ms() + WIRE_NEWS_MS);
    json_decref(fleet->wants);
    fleet->wants = wants;
}

Worker *fleet_find_free_worker(const Fleet *fleet, const json_t *order)
{
    /* A worker that has gone quiet keeps its tasks for now, but gets no more to lose. */
    int64_t heard_since_ms = clock_now_ms() - fleet->timeout_ms / 3;
    Worker *best = NULL;
    int64_t most = 0;
    for (unsigned i = fleet->workers->len; i-- > 0;) {
        Worker *worker = fleet->workers->pdata[i];
        if (worker->slots - worker->tasks > most && worker->heard_ms >= heard_since_ms &&
            serves(fleet, worker, order)) {
            best = worker;
            most = worker->slots - worker->tasks;
        }
    }
    return best;
}

const char *worker_name(const Worker *worker)
{
    return worker->name;
}

void fleet_assign(Fleet *fleet, Worker *worker, json_t *order, int64_t timeout_ms, ReportHandler handler, void *owner)
{
    Task *task = g_new(Task, 1);
    *task = (Task){
        .id = g_strdup_printf("%" G_GINT64_FORMAT, ++fleet->last_task),
        .worker = worker,
        .order = json_incref(order),
        .handler = handler,
        .owner = owner,
        .confirmed_ms = clock_now_ms(),
        .assigned_ms = clock_now_ms(),
        .timeout_ms = timeout_ms,
    };
    worker->tasks++;
    g_ptr_array_add(fleet->tasks, task);
    json_object_set_new(order, "coordinator", json_string(fleet->coordinator));
    json_object_set_new(order, "task", json_string(task->id));
    wire_send(fleet->wire, worker->peer, "order", order);
}

void fleet_cancel_tasks(Fleet *fleet, const void *owner)
{
    for (unsigned i = fleet->tasks->len; i-- > 0;) {
        const Task *task = fleet->tasks->pdata[i];
        const Worker *worker = task->worker;
        if (task->owner == owner) {
            g_ptr_array_remove_index(fleet->tasks, i);
            send_heartbeat(fleet, worker); /* now, so that the slot is free before the next order */
        }
    }
}

int fleet_count_tasks(const Fleet *fleet, const void *owner)
{
    int count = 0;
    for (unsigned i = 0; i < fleet->tasks->len; i++)
        count += ((Task *)fleet->tasks->pdata[i])->owner == owner;
    return count;
}

int64_t fleet_count_rows(const Fleet *fleet, const void *owner)
{
    int64_t rows = 0;
    for (unsigned i = 0; i < fleet->tasks->len; i++) {
        const Task *task = fleet->tasks->pdata[i];
        if (task->owner == owner)
            rows += task->rows;
    }
    return rows;
}

void fleet_hold(Fleet *fleet, const char *load, int64_t token)
{
    json_object_set_new(fleet->holds, load, json_integer(token));
    json_object_del(fleet->left, load);
}

void fleet_leave(Fleet *fleet, const char *load)
{
    if (!json_get(fleet->holds, load))
        return;
    json_object_set_new(fleet->holds, load, json_integer(0));
    json_object_set_new(fleet->left, load, json_integer(clock_now_ms()));
}

void fleet_release(Fleet *fleet, const char *load)
{
    if (json_object_del(fleet->holds, load) != 0)
        return;
    for (unsigned i = 0; i < fleet->workers->len; i++)
        send_heartbeat(fleet, fleet->workers->pdata[i]);
}

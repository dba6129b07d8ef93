#include "coordinator/fleet.h"

#include "common/clock.h"
#include "common/json.h"
#include "common/log.h"

struct Worker {
    char *name;
    GBytes *peer;
    json_t *connectors;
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
    int64_t deadline_ms;
    int64_t timeout_ms;
} Task;

struct Fleet {
    Wire *wire;
    char *coordinator;
    int timeout_ms;
    GPtrArray *workers;
    GPtrArray *tasks;
    json_t *holds;
    int64_t last_task;
    int64_t next_beat_ms;
};

static void worker_free(void *data)
{
    Worker *worker = data;
    g_free(worker->name);
    g_bytes_unref(worker->peer);
    json_decref(worker->connectors);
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

Fleet *fleet_new(Wire *wire, const char *coordinator, int timeout_ms)
{
    Fleet *fleet = g_new(Fleet, 1);
    *fleet = (Fleet){
        .wire = wire,
        .coordinator = g_strdup(coordinator),
        .timeout_ms = timeout_ms,
        .workers = g_ptr_array_new_with_free_func(worker_free),
        .tasks = g_ptr_array_new_with_free_func(task_free),
        .holds = json_object(),
    };
    return fleet;
}

void fleet_free(Fleet *fleet)
{
    g_ptr_array_unref(fleet->tasks);
    g_ptr_array_unref(fleet->workers);
    json_decref(fleet->holds);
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
    json_auto_t *beat = json_pack("{ss si sO sO}", "coordinator", fleet->coordinator, "timeout_ms", fleet->timeout_ms,
                                  "tasks", tasks, "holds", fleet->holds);
    wire_send(fleet->wire, worker->peer, "heartbeat", beat);
}

static Worker *find_worker(const Fleet *fleet, const char *name)
{
    for (unsigned i = 0; i < fleet->workers->len; i++)
        if (g_strcmp0(((Worker *)fleet->workers->pdata[i])->name, name) == 0)
            return fleet->workers->pdata[i];
    return NULL;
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
    json_decref(worker->connectors);
    worker->connectors = json_incref(json_get(beat, "connectors"));
    worker->slots = json_int(beat, "slots");
    worker->heard_ms = clock_now_ms();

    for (unsigned i = 0; i < fleet->tasks->len; i++) {
        Task *task = fleet->tasks->pdata[i];
        const json_t *rows = json_get(json_get(beat, "tasks"), task->id);
        if (task->worker == worker && rows) {
            task->rows = json_integer_value(rows);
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
    g_ptr_array_remove_index(fleet->tasks, index);
    handler(owner, &(Report){.order = order, .result = result, .error = error});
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
        } else if (now_ms > task->deadline_ms) {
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

void fleet_serve(Fleet *fleet)
{
    /* Messages come first: after a stall of our own, the queue shows who is still alive. */
    for (;;) {
        g_autoptr(GBytes) peer = NULL;
        json_auto_t *message = wire_receive(fleet->wire, &peer);
        if (!message)
            break;
        if (json_text_is(message, "type", "heartbeat") && json_text(message, "worker"))
            hear_heartbeat(fleet, peer, message);
        else if (json_text_is(message, "type", "report"))
            hear_report(fleet, message);
    }

    int64_t now_ms = clock_now_ms();
    while (end_overdue_task(fleet, now_ms))
        continue;
    if (now_ms < fleet->next_beat_ms)
        return;
    fleet->next_beat_ms = now_ms + fleet->timeout_ms / WIRE_BEATS_PER_TIMEOUT;
    for (unsigned i = fleet->workers->len; i-- > 0;) {
        const Worker *worker = fleet->workers->pdata[i];
        if (now_ms - worker->heard_ms <= fleet->timeout_ms || worker->tasks) {
            send_heartbeat(fleet, worker);
        } else {
            log_info("worker %s left", worker->name);
            g_ptr_array_remove_index(fleet->workers, i);
        }
    }
}

bool fleet_has_connector(const Fleet *fleet, const char *connector)
{
    for (unsigned i = 0; i < fleet->workers->len; i++)
        if (json_has_text(((Worker *)fleet->workers->pdata[i])->connectors, connector))
            return true;
    return false;
}

Worker *fleet_find_room(const Fleet *fleet, const char *connector)
{
    /* A worker that has gone quiet keeps its tasks for now, but gets no more to lose. */
    int64_t heard_since_ms = clock_now_ms() - fleet->timeout_ms / 3;
    Worker *best = NULL;
    int64_t most = 0;
    for (unsigned i = 0; i < fleet->workers->len; i++) {
        Worker *worker = fleet->workers->pdata[i];
        if (worker->slots - worker->tasks > most && worker->heard_ms >= heard_since_ms &&
            json_has_text(worker->connectors, connector)) {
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
        .deadline_ms = clock_now_ms() + timeout_ms,
        .timeout_ms = timeout_ms,
    };
    worker->tasks++;
    g_ptr_array_add(fleet->tasks, task);
    json_object_set_new(order, "coordinator", json_string(fleet->coordinator));
    json_object_set_new(order, "task", json_string(task->id));
    wire_send(fleet->wire, worker->peer, "order", order);
}

void fleet_recall(Fleet *fleet, const void *owner)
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
}

void fleet_release(Fleet *fleet, const char *load)
{
    if (json_object_del(fleet->holds, load) != 0)
        return;
    for (unsigned i = 0; i < fleet->workers->len; i++)
        send_heartbeat(fleet, fleet->workers->pdata[i]);
}

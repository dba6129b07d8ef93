#include "coordinator/dispatch/known_workers.h"

#include "common/base/clock.h"

static const char *const STATE_NAMES[] = {
    [WORKER_STATE_SERVING] = "serving",
    [WORKER_STATE_DRAINING] = "draining",
    [WORKER_STATE_STOPPED] = "stopped",
};

static const Member HEARTBEAT_MEMBERS[] = {
    {"worker", MEMBER_TEXT(WorkerHeartbeat, name), .is_required = true},
    {"version", MEMBER_TEXT(WorkerHeartbeat, version)},
    {"state", MEMBER_CHOICE(WorkerHeartbeat, state, STATE_NAMES)},
    {"limit", MEMBER_INTEGER(WorkerHeartbeat, slot_limit)},
    {"running", MEMBER_INTEGER(WorkerHeartbeat, running_slots)},
    {"slots", MEMBER_INTEGER(WorkerHeartbeat, available_slots)},
    {"tasks", MEMBER_OBJECT(WorkerHeartbeat, task_rows), .is_never_null = true},
    {"connectors", MEMBER_NAMES(WorkerHeartbeat, connectors)},
    {"programs", MEMBER_NAMES(WorkerHeartbeat, programs), .is_never_null = true},
    {"descriptions", MEMBER_ARRAY(WorkerHeartbeat, descriptions), .is_never_null = true},
    {"faults", MEMBER_OBJECT(WorkerHeartbeat, faults), .is_never_null = true},
    {},
};
const Codec WORKER_HEARTBEAT_CODEC = {
    .name = "a worker's heartbeat",
    .size = sizeof(WorkerHeartbeat),
    .members = HEARTBEAT_MEMBERS,
};

static void free_worker(void *data)
{
    Worker *worker = data;
    worker_heartbeat_free(worker->heartbeat);
    g_bytes_unref(worker->peer);
    g_free(worker);
}

GPtrArray *known_workers_new(void)
{
    return g_ptr_array_new_with_free_func(free_worker);
}

Worker *known_workers_find(const GPtrArray *workers, const char *name)
{
    list_each (Worker, worker, workers)
        if (strcmp(worker->heartbeat->name, name) == 0)
            return worker;
    return NULL;
}

Worker *known_workers_record(GPtrArray *workers, GBytes *peer, WorkerHeartbeat *heartbeat)
{
    Worker *worker = known_workers_find(workers, heartbeat->name);
    if (worker) {
        worker_heartbeat_free(worker->heartbeat);
        g_bytes_unref(worker->peer);
    } else {
        worker = g_new0(Worker, 1);
        g_ptr_array_add(workers, worker);
    }

    worker->heartbeat = heartbeat;
    worker->heard_ms = clock_now_ms();
    worker->peer = g_bytes_ref(peer); /* a worker that has connected again has a new address */
    worker->slots = CLAMP(heartbeat->available_slots, 0, INT_MAX);
    return worker;
}

static bool any_has_program(const GPtrArray *workers, const char *program)
{
    list_each (const Worker, worker, workers)
        if (json_has_text(worker->heartbeat->programs, program))
            return true;
    return false;
}

/* Whether the worker has the connection's connector, and the program in its setting `command` if it has one. A NULL
 * connection needs nothing. */
static bool can_use_connection(const GPtrArray *workers, const Worker *worker, const Connection *connection)
{
    if (!connection)
        return true;
    if (!json_has_text(worker->heartbeat->connectors, connection->type))
        return false;

    const json_t *command = json_get(connection->settings, "command");
    const char *program = json_string_value(json_array_get(command, 0));
    if (!program || json_has_text(worker->heartbeat->programs, program))
        return true;

    /* If no worker has the program, any may get the task, so that it fails with a message rather than waits. */
    return !any_has_program(workers, program);
}

static bool can_serve(const GPtrArray *workers, const Worker *worker, const RunContext *run)
{
    if (worker->heartbeat->state != WORKER_STATE_SERVING)
        return false;
    if (!run)
        return true;
    return can_use_connection(workers, worker, run->source) &&
           can_use_connection(workers, worker, run->write_back_target);
}

bool known_workers_can_serve(const GPtrArray *workers, const RunContext *run)
{
    list_each (const Worker, worker, workers)
        if (can_serve(workers, worker, run))
            return true;
    return false;
}

Worker *known_workers_choose(const GPtrArray *workers, const RunContext *run, int64_t heard_since_ms)
{
    Worker *best = NULL;
    int64_t most_free_slots = 0;

    /* The newest worker is last in the list. It is looked at first, and so wins a tie. */
    for (int i = (int)workers->len - 1; i >= 0; i--) {
        Worker *worker = workers->pdata[i];
        int64_t free_slots = worker->slots - worker->task_count;
        if (free_slots > most_free_slots && worker->heard_ms >= heard_since_ms && can_serve(workers, worker, run)) {
            best = worker;
            most_free_slots = free_slots;
        }
    }
    return best;
}

json_t *known_workers_describe(const GPtrArray *workers)
{
    json_t *descriptions = json_array();
    list_each (const Worker, worker, workers) {
        const WorkerHeartbeat *heartbeat = worker->heartbeat;
        json_t *description =
            json_pack("{ss ss? ss? si si sO?}", "worker", heartbeat->name, "version", heartbeat->version, "state",
                      STATE_NAMES[heartbeat->state], "slots", (int)heartbeat->slot_limit, "running",
                      (int)heartbeat->running_slots, "connectors", heartbeat->connectors);
        json_array_append_new(descriptions, description);
    }
    return descriptions;
}

json_t *known_workers_describe_connectors(const GPtrArray *workers)
{
    json_t *descriptions = json_array();
    json_t *faults = json_object();
    for (int i = (int)workers->len - 1; i >= 0; i--) {
        const Worker *worker = workers->pdata[i];
        json_array_extend(descriptions, worker->heartbeat->descriptions);
        json_object_update(faults, worker->heartbeat->faults);
    }
    return json_pack("{so so}", "descriptions", descriptions, "faults", faults);
}

#include "worker/runtime/pool.h"

#include "common/base/clock.h"
#include "common/protocol/wire.h"
#include "worker/runtime/slot_process.h"

enum {
    /* How often a holder is told to keep its snapshot alive. */
    HOLD_PING_INTERVAL_MS = 1000,
    /* How long a slot that should exit by itself gets to do so before it is killed. */
    EXIT_PATIENCE_MS = 2000,
    /* How long a holder gets to give up its snapshot before it is killed. */
    RELEASE_PATIENCE_MS = 1000,
};

typedef enum { SLOT_IDLE, SLOT_RUNNING, SLOT_HOLDING, SLOT_RELEASING } SlotState;

typedef struct {
    SlotProcess process;
    SlotState state;

    /* Its present or last task. When a hold passes to another coordinator, `coordinator` and `token` change with it. */
    void *origin;
    char *coordinator;
    char *task_id;
    int64_t token;
    int64_t rows;
    int64_t shielded_until_ms;

    /* Its hold, while it is SLOT_HOLDING. */
    char *held_staging_name;
    int64_t claimed_ms; /* when the hold began, or a coordinator last claimed it */
    int64_t pinged_ms;
    int64_t released_ms; /* when it became SLOT_RELEASING */
} Slot;

struct Pool {
    int limit;
    GPtrArray *slots;
    PoolCallbacks callbacks;
};

Pool *pool_new(int limit, PoolCallbacks callbacks)
{
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){.limit = limit, .slots = g_ptr_array_new(), .callbacks = callbacks};
    return pool;
}

/* Takes `slot` out of the pool and frees it. Its process is killed unless it exits within `patience_ms`. Returns the
 * process's wait status. */
static int remove_slot(Pool *pool, Slot *slot, int patience_ms)
{
    g_ptr_array_remove(pool->slots, slot);
    int wait_status = slot_process_stop(&slot->process, patience_ms);

    g_free(slot->coordinator);
    g_free(slot->task_id);
    g_free(slot->held_staging_name);
    g_free(slot);
    return wait_status;
}

/* Kills the process of `slot` at once, and frees the slot. Reports nothing. */
static void kill_slot(Pool *pool, Slot *slot)
{
    remove_slot(pool, slot, 0);
}

/* Returns a new object of the members by which a report names its task. Both are NULL for the supervisor's own. */
static json_t *name_task(const char *coordinator, const char *task_id)
{
    return json_pack("{ss? ss?}", "coordinator", coordinator, "task", task_id);
}

/* Reports that a task has failed for `reason`, with a transient error. `task` comes from name_task(), and is added to.
 */
static void report_failure(const Pool *pool, void *origin, json_t *task, const char *reason)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "%s", reason);
    json_object_set_new(task, "error", error_to_json(error));

    SlotReport report = {.json = task};
    pool->callbacks.report(pool->callbacks.context, origin, &report);
}

/* Reports that a task was not carried out, and may be requested again. `task` comes from name_task(), and is added to.
 */
static void report_busy(const Pool *pool, void *origin, json_t *task)
{
    json_object_set_new(task, "busy", json_true());

    SlotReport report = {.json = task, .is_busy = true};
    pool->callbacks.report(pool->callbacks.context, origin, &report);
}

void pool_free(Pool *pool)
{
    /* All slots are asked before any is waited for, so that they exit in parallel. */
    for (unsigned i = 0; i < pool->slots->len; i++) {
        const Slot *slot = pool->slots->pdata[i];
        slot_process_ask_to_exit(&slot->process);
    }

    while (pool->slots->len > 0) {
        Slot *slot = pool->slots->pdata[0];
        if (slot->state == SLOT_RUNNING) {
            json_auto_t *task = name_task(slot->coordinator, slot->task_id);
            report_busy(pool, slot->origin, task);
            kill_slot(pool, slot);
        } else {
            remove_slot(pool, slot, EXIT_PATIENCE_MS);
        }
    }

    g_ptr_array_unref(pool->slots);
    g_free(pool);
}

static int count_slots(const Pool *pool, SlotState state)
{
    int count = 0;
    for (unsigned i = 0; i < pool->slots->len; i++) {
        const Slot *slot = pool->slots->pdata[i];
        if (slot->state == state)
            count++;
    }
    return count;
}

int pool_count_running(const Pool *pool)
{
    return count_slots(pool, SLOT_RUNNING);
}

bool pool_is_idle(const Pool *pool)
{
    return count_slots(pool, SLOT_IDLE) == (int)pool->slots->len;
}

/* Returns the newest idle slot, or else starts one. Fails only if none can be started. */
static Slot *find_or_start_idle_slot(Pool *pool, GError **error)
{
    for (int i = (int)pool->slots->len - 1; i >= 0; i--) {
        Slot *slot = pool->slots->pdata[i];
        if (slot->state == SLOT_IDLE)
            return slot;
    }

    SlotProcess process;
    if (!slot_process_start(&process, error))
        return NULL;

    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){.process = process, .state = SLOT_IDLE};
    g_ptr_array_add(pool->slots, slot);
    return slot;
}

/* Sends `request` to the idle `slot`, and records that the slot now runs it. */
static void begin_task(Slot *slot, const TaskEnvelope *request, void *origin)
{
    g_free(slot->coordinator);
    g_free(slot->task_id);

    slot->state = SLOT_RUNNING;
    slot->origin = origin;
    slot->coordinator = g_strdup(request->coordinator);
    slot->task_id = g_strdup(request->task_id);
    slot->token = request->token;
    slot->rows = 0;

    channel_send(slot->process.channel, request->json);
}

void pool_start(Pool *pool, const TaskEnvelope *request, void *origin, int reserved)
{
    json_auto_t *task = name_task(request->coordinator, request->task_id);

    int free_slots = pool->limit - pool_count_running(pool);
    if (free_slots <= reserved) {
        report_busy(pool, origin, task);
        return;
    }

    g_autoptr(GError) error = NULL;
    Slot *slot = find_or_start_idle_slot(pool, &error);
    if (!slot) {
        report_failure(pool, origin, task, error->message);
        return;
    }

    begin_task(slot, request, origin);
}

void pool_watch(Pool *pool, GArray *items)
{
    for (unsigned i = 0; i < pool->slots->len; i++) {
        const Slot *slot = pool->slots->pdata[i];
        zmq_pollitem_t item = {.fd = channel_fd(slot->process.channel), .events = ZMQ_POLLIN};

        /* A large task request does not fit into the socket at once, so we also wake when there is room for more. */
        bool has_unsent = channel_flush(slot->process.channel);
        if (has_unsent)
            item.events |= ZMQ_POLLOUT;

        g_array_append_val(items, item);
    }
}

/* Passes on the `report` with which `slot` has ended its task. The slot is then idle, or holds a snapshot. */
static void end_task(const Pool *pool, Slot *slot, const SlotReport *report)
{
    if (report->held_staging_name) {
        slot->state = SLOT_HOLDING;
        g_free(slot->held_staging_name);
        slot->held_staging_name = g_strdup(report->held_staging_name);
        slot->claimed_ms = clock_now_ms();
        slot->pinged_ms = slot->claimed_ms;
    } else {
        slot->state = SLOT_IDLE;
    }

    /* A slot does not say which task it reports on, but the coordinator must know. */
    json_object_update_new(report->json, name_task(slot->coordinator, slot->task_id));
    pool->callbacks.report(pool->callbacks.context, slot->origin, report);
}

/* Acts on one message from a slot that is running a task. */
static void handle_slot_message(const Pool *pool, Slot *slot, const SlotMessage *message)
{
    switch (message->type) {
    case SLOT_SENT_WORKER_REQUEST:
        /* The coordinator copies `slot` into its answer, by which pool_answer() finds the slot again. */
        json_object_set_new(message->worker_request, "slot", json_integer(slot->process.pid));
        pool->callbacks.ask(pool->callbacks.context, slot->origin, message->worker_request);
        break;
    case SLOT_SENT_PROGRESS:
        slot->rows = message->rows;
        break;
    case SLOT_SENT_REPORT:
        end_task(pool, slot, &message->report);
        break;
    }
}

/* Handles every message that `slot` has sent. A slot with no task has only one thing to say: that its hold has ended.
 */
static void receive_from_slot(const Pool *pool, Slot *slot)
{
    while (true) {
        json_auto_t *json = channel_receive(slot->process.channel);
        if (!json)
            return;

        if (slot->state == SLOT_RUNNING) {
            SlotMessage message = message_from_slot(json);
            handle_slot_message(pool, slot, &message);
        } else if (slot->state == SLOT_RELEASING) {
            slot->state = SLOT_IDLE;
        }
    }
}

/* Removes a slot whose channel has closed. If it was running a task, reports that task as failed. */
static void remove_dead_slot(Pool *pool, Slot *slot)
{
    /* Only removing the slot tells how it died, but that also frees it. So what the report needs is saved first. */
    bool was_running = slot->state == SLOT_RUNNING;
    void *origin = slot->origin;
    json_auto_t *task = name_task(slot->coordinator, slot->task_id);

    int wait_status = remove_slot(pool, slot, EXIT_PATIENCE_MS);
    if (was_running) {
        g_autofree char *reason = slot_process_describe_exit(wait_status);
        report_failure(pool, origin, task, reason);
    }
}

/* Kills a holding `slot` if no coordinator has claimed its hold for too long. Otherwise pings it if that is due, which
 * has its connector keep the snapshot alive. */
static void serve_holder(Pool *pool, Slot *slot, int64_t now_ms)
{
    if (now_ms - slot->claimed_ms > WIRE_HOLD_ORPHANED_MS) {
        kill_slot(pool, slot);
        return;
    }

    if (now_ms - slot->pinged_ms > HOLD_PING_INTERVAL_MS) {
        json_auto_t *ping = json_pack("{sb}", "hold", true);
        channel_send(slot->process.channel, ping);
        slot->pinged_ms = now_ms;
    }
}

void pool_serve(Pool *pool)
{
    int64_t now_ms = clock_now_ms();

    /* The loop runs backwards, because a slot may be removed in it. */
    for (int i = (int)pool->slots->len - 1; i >= 0; i--) {
        Slot *slot = pool->slots->pdata[i];
        receive_from_slot(pool, slot);

        if (channel_is_closed(slot->process.channel))
            remove_dead_slot(pool, slot);
        else if (slot->state == SLOT_HOLDING)
            serve_holder(pool, slot, now_ms);
        else if (slot->state == SLOT_RELEASING && now_ms - slot->released_ms > RELEASE_PATIENCE_MS)
            kill_slot(pool, slot);
    }
}

void pool_answer(Pool *pool, const CoordinatorAnswer *answer)
{
    for (unsigned i = 0; i < pool->slots->len; i++) {
        Slot *slot = pool->slots->pdata[i];
        if (slot->state != SLOT_RUNNING || slot->process.pid != answer->slot_pid)
            continue;

        /* The next answer to a shielded slot says that its token has been stored, so any other answer ends a shield. */
        slot->shielded_until_ms = 0;
        if (answer->shields)
            slot->shielded_until_ms = clock_now_ms() + WIRE_SHIELD_MS;

        channel_send(slot->process.channel, answer->json);
    }
}

/* Whether `slot` is renewing a shared token, which would be lost if the slot were killed now. */
static bool is_shielded(const Slot *slot)
{
    return slot->state == SLOT_RUNNING && clock_now_ms() < slot->shielded_until_ms;
}

bool pool_has_shielded(const Pool *pool)
{
    for (unsigned i = 0; i < pool->slots->len; i++)
        if (is_shielded(pool->slots->pdata[i]))
            return true;
    return false;
}

/* Whether `heartbeat` comes from the coordinator to which the task or the hold of `slot` belongs. */
static bool is_from_owner(const CoordinatorHeartbeat *heartbeat, const Slot *slot)
{
    return g_strcmp0(heartbeat->coordinator, slot->coordinator) == 0;
}

/* Whether `heartbeat` lists the present or last task of `slot`. A coordinator that has replaced the slot's own at the
 * same address counts its tasks from 1 again, so an equal id in its heartbeat is another task. */
static bool lists_task(const CoordinatorHeartbeat *heartbeat, const Slot *slot)
{
    return is_from_owner(heartbeat, slot) && json_get(heartbeat->tasks, slot->task_id);
}

/* Kills a running `slot` unless `heartbeat`, which comes from its task's origin, lists that task. A shielded slot is
 * left for a later heartbeat. */
static void reconcile_task(Pool *pool, Slot *slot, const CoordinatorHeartbeat *heartbeat)
{
    if (!lists_task(heartbeat, slot) && !is_shielded(slot))
        kill_slot(pool, slot);
}

/* Applies any coordinator's `heartbeat` to a holding `slot`. The heartbeat may claim the hold, end it, or leave it as
 * it is. pool.h has a worked example. */
static void reconcile_hold(Slot *slot, const CoordinatorHeartbeat *heartbeat)
{
    /* Listing the hold under its present token keeps it, and listing it under a higher one takes it over. */
    const json_t *listed = json_get(heartbeat->snapshot_holds, slot->held_staging_name);
    int64_t listed_token = json_integer_value(listed);
    if (listed_token >= slot->token) {
        g_free(slot->coordinator);
        slot->coordinator = g_strdup(heartbeat->coordinator);
        slot->token = listed_token;
        slot->claimed_ms = clock_now_ms();
        return;
    }

    /* Only its owner can end a hold. */
    if (!is_from_owner(heartbeat, slot))
        return;

    /* An owner that has left the run for a successor still lists the hold, under the token 0. */
    if (listed)
        return;

    /* While the plan's report is on its way, the owner knows of no hold, and still lists the task that planned. */
    if (lists_task(heartbeat, slot))
        return;

    json_auto_t *release = json_pack("{sb}", "release", true);
    channel_send(slot->process.channel, release);
    slot->state = SLOT_RELEASING;
    slot->released_ms = clock_now_ms();
}

void pool_reconcile(Pool *pool, const void *origin, const CoordinatorHeartbeat *heartbeat)
{
    /* The loop runs backwards, because a slot may be removed in it. */
    for (int i = (int)pool->slots->len - 1; i >= 0; i--) {
        Slot *slot = pool->slots->pdata[i];
        if (slot->state == SLOT_RUNNING && slot->origin == origin)
            reconcile_task(pool, slot, heartbeat);
        else if (slot->state == SLOT_HOLDING)
            reconcile_hold(slot, heartbeat);
    }
}

void pool_abandon_origin(Pool *pool, const void *origin)
{
    /* Silence counts as a heartbeat from nobody that lists nothing. It ends every task, but owns no hold to end. */
    const CoordinatorHeartbeat silence = {0};
    pool_reconcile(pool, origin, &silence);
}

void pool_describe(const Pool *pool, const void *origin, json_t *heartbeat)
{
    json_t *own_tasks = json_object();
    int other_task_count = 0;
    for (unsigned i = 0; i < pool->slots->len; i++) {
        const Slot *slot = pool->slots->pdata[i];
        if (slot->state != SLOT_RUNNING)
            continue;

        if (slot->origin == origin)
            json_object_set_new(own_tasks, slot->task_id, json_integer(slot->rows));
        else
            other_task_count++;
    }

    json_object_set_new(heartbeat, "slots", json_integer(pool->limit - other_task_count));
    json_object_set_new(heartbeat, "running", json_integer(pool_count_running(pool)));
    json_object_set_new(heartbeat, "tasks", own_tasks);
}

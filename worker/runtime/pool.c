#include "worker/runtime/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/process.h"
#include "common/protocol/wire.h"
#include "worker/runtime/channel.h"

enum {
    HOLD_PING_MS = 1000,
    EXIT_PATIENCE_MS = 2000,
};

typedef enum { IDLE, RUNNING, HOLDING } SlotState;

typedef struct {
    pid_t pid;
    Channel *channel;
    SlotState state;

    /* Of its task, or of the plan that it holds. */
    void *origin;
    char *coordinator;
    char *task;
    int64_t token;
    int64_t rows;
    int64_t shielded_until_ms;

    char *load;
    int64_t wanted_ms;
    int64_t pinged_ms;
} Slot;

struct Pool {
    int limit;
    GPtrArray *slots;
    PoolCallbacks outlet;
};

Pool *pool_new(int slots, PoolCallbacks outlet)
{
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){.limit = slots, .slots = g_ptr_array_new(), .outlet = outlet};
    return pool;
}

static Slot *add_slot(Pool *pool, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(error, ERROR_TRANSIENT, "starting a slot: %s", g_strerror(errno));
        return NULL;
    }
    /* A slot is given each task's credentials with its order, and needs none of the cluster's. */
    g_auto(GStrv) environment = g_get_environ();
    environment = g_environ_unsetenv(environment, "TIDEMARK_TOKEN");
    environment = g_environ_unsetenv(environment, "TIDEMARK_CLUSTER_KEY");
    environment = g_environ_unsetenv(environment, "TIDEMARK_SECRET_KEY");
    pid_t pid = process_start((const char *[]){"slot", NULL}, environment, ends[1], SIGKILL, error);
    close(ends[1]);
    if (!pid) {
        close(ends[0]);
        return NULL;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){.pid = pid, .channel = channel_new(ends[0])};
    g_ptr_array_add(pool->slots, slot);
    return slot;
}

/* Closing its channel asks a slot to leave; one that does not within `patience_ms` is killed. */
static int remove_slot(Pool *pool, Slot *slot, int patience_ms)
{
    g_ptr_array_remove(pool->slots, slot);
    channel_free(slot->channel);
    int status = process_reap(slot->pid, patience_ms);
    kill(-slot->pid, SIGKILL); /* whatever its programs have started */
    g_free(slot->coordinator);
    g_free(slot->task);
    g_free(slot->load);
    g_free(slot);
    return status;
}

static json_t *report_on(const Slot *slot)
{
    return json_pack("{ss? ss?}", "coordinator", slot->coordinator, "task", slot->task);
}

static void report_error(const Pool *pool, void *origin, json_t *report, const char *reason)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "%s", reason);
    json_object_set_new(report, "error", error_to_json(error));
    pool->outlet.report(pool->outlet.context, origin, report);
}

static void report_busy(const Pool *pool, void *origin, json_t *report)
{
    json_object_set_new(report, "busy", json_true());
    pool->outlet.report(pool->outlet.context, origin, report);
}

void pool_free(Pool *pool)
{
    for (unsigned i = 0; i < pool->slots->len; i++) /* all at once, so that they leave in parallel */
        shutdown(channel_fd(((Slot *)pool->slots->pdata[i])->channel), SHUT_WR);
    while (pool->slots->len) {
        Slot *slot = pool->slots->pdata[0];
        json_auto_t *report = report_on(slot);
        if (slot->state == RUNNING)
            report_busy(pool, slot->origin, report);
        remove_slot(pool, slot, slot->state == RUNNING ? 0 : EXIT_PATIENCE_MS);
    }
    g_ptr_array_unref(pool->slots);
    g_free(pool);
}

static int count_slots(const Pool *pool, SlotState state)
{
    int count = 0;
    for (unsigned i = 0; i < pool->slots->len; i++)
        count += ((Slot *)pool->slots->pdata[i])->state == state;
    return count;
}

int pool_count_running(const Pool *pool)
{
    return count_slots(pool, RUNNING);
}

bool pool_is_idle(const Pool *pool)
{
    return count_slots(pool, IDLE) == (int)pool->slots->len;
}

void pool_start(Pool *pool, const json_t *order, void *origin, int reserved)
{
    Slot *idle = NULL;
    for (unsigned i = 0; i < pool->slots->len; i++)
        if (((Slot *)pool->slots->pdata[i])->state == IDLE)
            idle = pool->slots->pdata[i];
    json_auto_t *refusal =
        json_pack("{ss? ss?}", "coordinator", json_text(order, "coordinator"), "task", json_text(order, "task"));
    if (pool_count_running(pool) + reserved >= pool->limit) {
        report_busy(pool, origin, refusal);
        return;
    }
    g_autoptr(GError) error = NULL;
    Slot *slot = idle ?: add_slot(pool, &error);
    if (!slot) {
        report_error(pool, origin, refusal, error->message);
        return;
    }
    g_free(slot->coordinator);
    g_free(slot->task);
    slot->state = RUNNING;
    slot->origin = origin;
    slot->coordinator = g_strdup(json_text(order, "coordinator"));
    slot->task = g_strdup(json_text(order, "task"));
    slot->token = json_int(order, "token");
    slot->rows = 0;
    channel_send(slot->channel, order);
}

void pool_watch(Pool *pool, GArray *items)
{
    for (unsigned i = 0; i < pool->slots->len; i++) {
        Channel *channel = ((Slot *)pool->slots->pdata[i])->channel;
        zmq_pollitem_t item = {.fd = channel_fd(channel),
                               .events = channel_flush(channel) ? ZMQ_POLLIN | ZMQ_POLLOUT : ZMQ_POLLIN};
        g_array_append_val(items, item);
    }
}

static void hear(const Pool *pool, Slot *slot, json_t *message)
{
    if (json_get(message, "question")) {
        json_object_set_new(json_get(message, "question"), "slot", json_integer(slot->pid));
        pool->outlet.ask(pool->outlet.context, slot->origin, json_get(message, "question"));
        return;
    }
    if (json_get(message, "rows")) {
        slot->rows = json_int(message, "rows");
        return;
    }
    slot->load = g_strdup(json_text(message, "holds"));
    slot->state = slot->load ? HOLDING : IDLE;
    slot->wanted_ms = slot->pinged_ms = clock_now_ms();
    json_object_update_new(message, report_on(slot));
    pool->outlet.report(pool->outlet.context, slot->origin, message);
}

static void bury(Pool *pool, Slot *slot)
{
    json_auto_t *report = slot->state == RUNNING ? report_on(slot) : NULL;
    void *origin = slot->origin;
    int status = remove_slot(pool, slot, EXIT_PATIENCE_MS);
    g_autofree char *reason = WIFSIGNALED(status)
                                  ? g_strdup_printf("its slot process died (%s)", g_strsignal(WTERMSIG(status)))
                                  : g_strdup_printf("its slot process exited with status %d", WEXITSTATUS(status));
    if (report)
        report_error(pool, origin, report, reason);
}

void pool_serve(Pool *pool)
{
    int64_t now_ms = clock_now_ms();
    for (unsigned i = pool->slots->len; i-- > 0;) {
        Slot *slot = pool->slots->pdata[i];
        for (json_t *message; (message = channel_receive(slot->channel)); json_decref(message))
            if (slot->state == RUNNING)
                hear(pool, slot, message);

        if (channel_is_closed(slot->channel)) {
            bury(pool, slot);
        } else if (slot->state == HOLDING && now_ms - slot->wanted_ms > WIRE_HOLD_ORPHANED_MS) {
            remove_slot(pool, slot, 0);
        } else if (slot->state == HOLDING && now_ms - slot->pinged_ms > HOLD_PING_MS) {
            json_auto_t *ping = json_pack("{sb}", "hold", true);
            channel_send(slot->channel, ping);
            slot->pinged_ms = now_ms;
        }
    }
}

void pool_answer(Pool *pool, const json_t *answer)
{
    for (unsigned i = 0; i < pool->slots->len; i++) {
        Slot *slot = pool->slots->pdata[i];
        if (slot->state == RUNNING && slot->pid == json_int(answer, "slot")) {
            slot->shielded_until_ms =
                json_flag(json_get(answer, "result"), "shields") ? clock_now_ms() + WIRE_SHIELD_MS : 0;
            channel_send(slot->channel, answer);
        }
    }
}

static bool is_shielded(const Slot *slot)
{
    return slot->state == RUNNING && clock_now_ms() < slot->shielded_until_ms;
}

bool pool_has_shielded(const Pool *pool)
{
    for (unsigned i = 0; i < pool->slots->len; i++)
        if (is_shielded(pool->slots->pdata[i]))
            return true;
    return false;
}

static bool lists_task(const json_t *heartbeat, const Slot *slot)
{
    return json_text_is(heartbeat, "coordinator", slot->coordinator) &&
           json_get(json_get(heartbeat, "tasks"), slot->task);
}

/* A hold belongs to the coordinator with the highest token, and only that one can end it. */
static bool keeps_holding(Slot *slot, const json_t *heartbeat)
{
    const json_t *claim = json_get(json_get(heartbeat, "holds"), slot->load);
    int64_t token = json_integer_value(claim);
    if (token >= slot->token) {
        g_free(slot->coordinator);
        slot->coordinator = g_strdup(json_text(heartbeat, "coordinator"));
        slot->token = token;
        slot->wanted_ms = clock_now_ms();
        return true;
    }
    /* One that has left it for a successor lists it with no token. While the plan's report is on its way,
     * it still lists the task instead. */
    return claim || !json_text_is(heartbeat, "coordinator", slot->coordinator) || lists_task(heartbeat, slot);
}

void pool_reconcile(Pool *pool, const void *origin, const json_t *heartbeat)
{
    for (unsigned i = pool->slots->len; i-- > 0;) {
        Slot *slot = pool->slots->pdata[i];
        if ((slot->state == RUNNING && slot->origin == origin && !lists_task(heartbeat, slot) && !is_shielded(slot)) ||
            (slot->state == HOLDING && !keeps_holding(slot, heartbeat)))
            remove_slot(pool, slot, 0);
    }
}

void pool_describe(const Pool *pool, const void *origin, json_t *heartbeat)
{
    int available = pool->limit;
    json_t *tasks = json_object();
    for (unsigned i = 0; i < pool->slots->len; i++) {
        const Slot *slot = pool->slots->pdata[i];
        if (slot->state == RUNNING && slot->origin == origin)
            json_object_set_new(tasks, slot->task, json_integer(slot->rows));
        else if (slot->state == RUNNING)
            available--;
    }
    json_object_set_new(heartbeat, "slots", json_integer(available));
    json_object_set_new(heartbeat, "running", json_integer(pool_count_running(pool)));
    json_object_set_new(heartbeat, "tasks", tasks);
}

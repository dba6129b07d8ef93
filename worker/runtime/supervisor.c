/* The pool knows each task's `origin`. Here that is the Link over which its request came, or NULL for the supervisor's
 * own task of describing the installed connectors. */
#include "worker/runtime/supervisor.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/secret.h"
#include "worker/runtime/connector_watch.h"
#include "worker/runtime/link.h"
#include "worker/runtime/pool.h"

enum {
    /* The longest wait for a message, and so how late a heartbeat or a timeout can be. */
    POLL_TIMEOUT_MS = 50,
    HEALTH_FILE_INTERVAL_MS = 1000,
    /* The value of pool_start()'s `reserved` that lets a task run even when every slot is taken. */
    ONE_OVER_THE_LIMIT = -1,
};

typedef struct {
    const SupervisorOptions *options;
    int stop_fd;
    GPtrArray *links; /* of Link, one for each coordinator's address */
    Pool *pool;
    ConnectorWatch *connectors;

    /* The heartbeat that we send. Most of it seldom changes, so one object is kept and updated. */
    json_t *heartbeat;
    bool is_draining;
    int64_t health_file_touched_ms;
} Supervisor;

/* Has a slot describe the installed connectors, if the connector folder has changed or a retry is due. */
static void describe_connectors_if_due(Supervisor *supervisor)
{
    if (!connector_watch_begin_describing(supervisor->connectors))
        return;

    /* "order" is the wire's name for a task request. */
    json_auto_t *json = json_pack("{ss ss}", "type", "order", "kind", "describe");
    TaskEnvelope request = {.json = json};
    pool_start(supervisor->pool, &request, NULL, ONE_OVER_THE_LIMIT);
}

/* The pool's `report` callback. Sends the report over the link that its task came from. A task with no such origin is
 * the supervisor's own, which describes the connectors. */
static void pass_on_report(void *context, void *origin, const SlotReport *report)
{
    Supervisor *supervisor = context;
    Link *link = origin;
    if (!link) {
        connector_watch_end_describing(supervisor->connectors, report->result);
        return;
    }

    wire_send(link->wire, NULL, "report", report->json);

    /* A coordinator that has been told that we are busy sends no more tasks until our next heartbeat. */
    if (report->is_busy)
        link_hasten_heartbeat(link);
}

/* The link over which to send a worker request of a task from `origin`. That is `origin` itself if it is live, or else
 * the first link that is. If none is, the last link is tried, and the slot will repeat its request. */
static const Link *choose_link_to_ask(const Supervisor *supervisor, const Link *origin)
{
    if (origin && link_is_live(origin))
        return origin;

    const Link *link = NULL;
    for (unsigned i = 0; i < supervisor->links->len; i++) {
        link = supervisor->links->pdata[i];
        if (link_is_live(link))
            break;
    }
    return link;
}

/* The pool's `ask` callback. Any coordinator can answer a worker request. That matters most for a token that has just
 * been renewed, which must not be lost because the coordinator that allowed the renewal has died. */
static void pass_on_worker_request(void *context, void *origin, json_t *worker_request)
{
    const Link *link = choose_link_to_ask(context, origin);
    wire_send(link->wire, NULL, "question", worker_request);
}

/* Whether a coordinator that is live at `link` has a run that is waiting for a slot. */
static bool has_waiting_run(const Link *link)
{
    return link->has_waiting_run && link_is_live(link);
}

/* How many free slots must be kept from a task `request` that has come from `origin`.
 *
 * A coordinator is the first to hear that one of its own tasks has freed a slot, and by filling it at once could keep
 * it for ever. So one slot is kept for each other coordinator whose best waiting run outranks the request. */
static int count_reserved_slots(const Supervisor *supervisor, const Link *origin, const TaskEnvelope *request)
{
    /* A worker that is draining takes no task at all. */
    if (supervisor->is_draining)
        return supervisor->options->slots;
    if (!request->has_rank)
        return 0;

    int count = 0;
    for (unsigned i = 0; i < supervisor->links->len; i++) {
        const Link *link = supervisor->links->pdata[i];
        if (link != origin && has_waiting_run(link) && rank_compare(link->waiting_rank, request->rank) < 0)
            count++;
    }
    return count;
}

static void handle_coordinator_message(Supervisor *supervisor, Link *link, const CoordinatorMessage *message)
{
    switch (message->type) {
    case COORDINATOR_SENT_HEARTBEAT:
        pool_reconcile(supervisor->pool, link, &message->heartbeat);
        break;
    case COORDINATOR_SENT_TASK_REQUEST: {
        int reserved = count_reserved_slots(supervisor, link, &message->task_request);
        pool_start(supervisor->pool, &message->task_request, link, reserved);
        break;
    }
    case COORDINATOR_SENT_ANSWER:
        pool_answer(supervisor->pool, &message->answer);
        break;
    case COORDINATOR_SENT_UNKNOWN:
        break;
    }
}

/* Handles all that has come over `link`, gives its coordinator up if that is dead, and sends a heartbeat if one is due.
 */
static void serve_link(Supervisor *supervisor, Link *link)
{
    /* Messages come first. After a stall of our own, those in the queue show that the coordinator is still alive. */
    while (true) {
        g_autoptr(CoordinatorMessage) message = link_receive(link);
        if (!message)
            break;
        handle_coordinator_message(supervisor, link, message);
    }

    if (link_reset_if_dead(link))
        pool_abandon_origin(supervisor->pool, link);

    /* Only a heartbeat tells a coordinator of a slot that another coordinator's task has freed. */
    bool has_free_slot = pool_count_running(supervisor->pool) < supervisor->options->slots;
    if (has_free_slot && has_waiting_run(link))
        link_hasten_heartbeat(link);

    if (link_take_due_heartbeat(link)) {
        pool_describe(supervisor->pool, link, supervisor->heartbeat);
        wire_send(link->wire, NULL, "heartbeat", supervisor->heartbeat);
    }
}

/* Renews the modification time of the health file, if there is one, at most once a second. A container's health check
 * reads that time. A failure is ignored here, since the check will show it. */
static void touch_health_file(Supervisor *supervisor)
{
    const char *path = supervisor->options->health_file;
    if (!path || clock_now_ms() - supervisor->health_file_touched_ms < HEALTH_FILE_INTERVAL_MS)
        return;
    supervisor->health_file_touched_ms = clock_now_ms();

    FILE *file = fopen(path, "we");
    if (file)
        fclose(file);
}

/* Sleeps until a signal, a coordinator or a slot needs attention, or for POLL_TIMEOUT_MS. */
static void wait_for_work(Supervisor *supervisor)
{
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(zmq_pollitem_t));
    zmq_pollitem_t stop_signal = {.fd = supervisor->stop_fd, .events = ZMQ_POLLIN};
    g_array_append_val(items, stop_signal);

    for (unsigned i = 0; i < supervisor->links->len; i++) {
        const Link *link = supervisor->links->pdata[i];
        wire_watch(link->wire, items);
    }
    pool_watch(supervisor->pool, items);

    zmq_poll(&g_array_index(items, zmq_pollitem_t, 0), (int)items->len, POLL_TIMEOUT_MS);
}

/* One round of the main loop: does all that is due, and then waits briefly for more. */
static void serve_once(Supervisor *supervisor)
{
    describe_connectors_if_due(supervisor);

    /* Slots come before links, so that a slot whose task has ended is free for a request that is waiting. */
    pool_serve(supervisor->pool);
    for (unsigned i = 0; i < supervisor->links->len; i++) {
        Link *link = supervisor->links->pdata[i];
        serve_link(supervisor, link);
        if (link_is_live(link))
            touch_health_file(supervisor);
    }

    wait_for_work(supervisor);
}

/* Sets the `state` in our heartbeats to "draining" or "stopped", and tells each coordinator at once. The pool is not
 * described anew for that, since it is gone by the time that we have stopped. */
static void announce_state(const Supervisor *supervisor, const char *state)
{
    json_object_set_new(supervisor->heartbeat, "state", json_string(state));
    log_info("%s", state);

    for (unsigned i = 0; i < supervisor->links->len; i++) {
        const Link *link = supervisor->links->pdata[i];
        if (link->coordinator)
            wire_send(link->wire, NULL, "heartbeat", supervisor->heartbeat);
    }
}

/* Turns new tasks away, and goes on serving until the slots are idle, `drain_ms` is over, or a second signal comes. A
 * slot that holds a snapshot is worth waiting for too, since its run would have to start again without it. */
static void drain(Supervisor *supervisor)
{
    supervisor->is_draining = true;
    announce_state(supervisor, "draining");

    int64_t deadline_ms = clock_now_ms() + supervisor->options->drain_ms;
    while (!pool_is_idle(supervisor->pool)) {
        /* A slot that is renewing a shared token is waited for even past the deadline, or the token would be lost. */
        if (clock_now_ms() >= deadline_ms && !pool_has_shielded(supervisor->pool))
            return;
        if (process_stop_signalled(supervisor->stop_fd, 0))
            return;

        serve_once(supervisor);
    }
}

/* Returns a new array with a Link for each of `addresses`. The links borrow both arguments. */
static GPtrArray *open_links(char *const *addresses, char *const *cluster_keys, GError **error)
{
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func((GDestroyNotify)link_free);
    for (char *const *address = addresses; *address; address++) {
        Link *link = link_new(*address, cluster_keys, error);
        if (!link)
            return NULL;
        g_ptr_array_add(links, link);
    }
    return g_steal_pointer(&links);
}

bool supervisor_serve(const SupervisorOptions *options, int stop_fd, GError **error)
{
    g_auto(GStrv) cluster_keys = secret_split(options->cluster_key);
    g_autoptr(GPtrArray) links = open_links(options->coordinators, cluster_keys, error);
    if (!links)
        return false;

    g_autofree char *name = wire_process_name();
    json_auto_t *heartbeat = json_pack("{ss ss si ss}", "worker", name, "version", TIDEMARK_VERSION, "limit",
                                       options->slots, "state", "serving");
    Supervisor supervisor = {
        .options = options,
        .stop_fd = stop_fd,
        .links = links,
        .connectors = connector_watch_new(heartbeat),
        .heartbeat = heartbeat,
    };
    PoolCallbacks callbacks = {.report = pass_on_report, .ask = pass_on_worker_request, .context = &supervisor};
    supervisor.pool = pool_new(options->slots, callbacks);
    log_info("%s has %d slots", name, options->slots);

    while (!process_stop_signalled(stop_fd, 0))
        serve_once(&supervisor);
    drain(&supervisor);

    /* Freeing the pool reports the tasks that it cuts short, so that comes before our last heartbeat. */
    pool_free(supervisor.pool);
    announce_state(&supervisor, "stopped");
    connector_watch_free(supervisor.connectors);
    return true;
}

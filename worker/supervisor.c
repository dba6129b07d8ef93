#include "worker/supervisor.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/process.h"
#include "common/wire.h"
#include "worker/connector.h"
#include "worker/pool.h"

enum { TICK_MS = 50, FIRST_TIMEOUT_MS = 5000 };

/* One coordinator. Each has its own socket: a shared one would deal every other message to a dead peer. */
typedef struct {
    const char *address;
    Wire *wire;
    char *coordinator; /* who last answered there; NULL after silence */
    int64_t last_task;
    int64_t timeout_ms;
    int64_t heard_ms;
    int64_t next_beat_ms;
    bool warned;
} Link;

typedef struct {
    const SupervisorOptions *options;
    json_t *heartbeat;
    GPtrArray *links;
    Pool *pool;
} Supervisor;

static void link_free(void *data)
{
    Link *link = data;
    g_clear_pointer(&link->wire, wire_free);
    g_free(link->coordinator);
    g_free(link);
}

static void send_report(void *origin, json_t *report)
{
    wire_send(((Link *)origin)->wire, NULL, "report", report);
}

static void hear(Supervisor *supervisor, Link *link, const json_t *message)
{
    link->heard_ms = clock_now_ms();
    if (!json_text_is(message, "coordinator", link->coordinator)) {
        g_free(link->coordinator);
        link->coordinator = g_strdup(json_text(message, "coordinator"));
        link->last_task = 0;
        link->next_beat_ms = 0;
        link->warned = false;
        log_info("joined coordinator %s at %s", link->coordinator, link->address);
    }
    if (json_text_is(message, "type", "heartbeat")) {
        link->timeout_ms = json_int(message, "timeout_ms");
        pool_reconcile(supervisor->pool, link, message);
        return;
    }
    /* Task numbers only grow, so a repeated order is not carried out twice. */
    int64_t task = fence_from_order(message).task;
    if (json_text_is(message, "type", "order") && task > link->last_task) {
        link->last_task = task;
        pool_start(supervisor->pool, message, link);
    }
}

/* A socket that was refused once never tries again, so silence calls for a new one. */
static void handle_silence(Supervisor *supervisor, Link *link)
{
    if (!link->warned)
        log_warn("no answer from %s. Is a coordinator up there, with the same TIDEMARK_CLUSTER_KEY?", link->address);
    link->warned = true;
    g_clear_pointer(&link->coordinator, g_free);
    pool_reconcile(supervisor->pool, link, NULL);
    Wire *fresh = wire_connect(link->address, supervisor->options->cluster_key, NULL);
    if (fresh) {
        wire_free(link->wire);
        link->wire = fresh;
    }
    link->heard_ms = clock_now_ms();
    link->next_beat_ms = 0;
}

static void serve_link(Supervisor *supervisor, Link *link)
{
    for (json_t *message; (message = wire_receive(link->wire, NULL)); json_decref(message))
        if (json_text(message, "coordinator"))
            hear(supervisor, link, message);
    if (clock_now_ms() - link->heard_ms > link->timeout_ms)
        handle_silence(supervisor, link);
    if (clock_now_ms() >= link->next_beat_ms) {
        link->next_beat_ms = clock_now_ms() + link->timeout_ms / WIRE_BEATS_PER_TIMEOUT;
        pool_describe(supervisor->pool, link, supervisor->heartbeat);
        wire_send(link->wire, NULL, "heartbeat", supervisor->heartbeat);
    }
}

static void turn(Supervisor *supervisor, int stop_fd)
{
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(zmq_pollitem_t));
    g_array_append_vals(items, &(zmq_pollitem_t){.fd = stop_fd, .events = ZMQ_POLLIN}, 1);
    pool_serve(supervisor->pool);
    for (unsigned i = 0; i < supervisor->links->len; i++) {
        Link *link = supervisor->links->pdata[i];
        serve_link(supervisor, link);
        wire_watch(link->wire, items);
    }
    pool_watch(supervisor->pool, items);
    zmq_poll(&g_array_index(items, zmq_pollitem_t, 0), (int)items->len, TICK_MS);
}

static json_t *introduction(void)
{
    json_t *connectors = json_array();
    for (unsigned i = 0; i < connector_specs()->len; i++)
        json_array_append_new(connectors, json_string(((ConnectorSpec *)connector_specs()->pdata[i])->name));
    g_autofree char *name = wire_process_name();
    return json_pack("{ss so}", "worker", name, "connectors", connectors);
}

bool supervisor_serve(const SupervisorOptions *options, int stop_fd, GError **error)
{
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(link_free);
    for (char *const *address = options->coordinators; *address; address++) {
        Link *link = g_new(Link, 1);
        *link = (Link){.address = *address, .timeout_ms = FIRST_TIMEOUT_MS, .heard_ms = clock_now_ms()};
        g_ptr_array_add(links, link);
        link->wire = wire_connect(*address, options->cluster_key, error);
        if (!link->wire)
            return false;
    }

    json_auto_t *heartbeat = introduction();
    Supervisor supervisor = {options, heartbeat, links, pool_new(options->slots, send_report)};
    log_info("%s has %d slots", json_text(heartbeat, "worker"), options->slots);
    while (!process_stop_signalled(stop_fd, 0))
        turn(&supervisor, stop_fd);
    pool_free(supervisor.pool);
    log_info("stopped");
    return true;
}

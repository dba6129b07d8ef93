#include "worker/runtime/supervisor.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/secret.h"
#include "common/protocol/rank.h"
#include "worker/connectors/external/catalog.h"
#include "worker/connectors/registry.h"
#include "worker/runtime/link.h"
#include "worker/runtime/pool.h"

enum { TICK_MS = 50, LOOK_MS = 1000, LOOK_AGAIN_MS = 60 * 1000 };

typedef struct {
    const SupervisorOptions *options;
    int stop_fd;
    json_t *heartbeat;
    GPtrArray *links;
    Pool *pool;
    bool draining;
    int64_t touched_ms;
    json_t *stamps; /* of the connector folder, when it was last described */
    int64_t next_look_ms, next_try_ms;
    bool is_describing;
} Supervisor;

static void take_catalog(Supervisor *supervisor, const json_t *catalog)
{
    json_t *names = json_array();
    for (unsigned i = 0; i < connector_specs()->len; i++)
        json_array_append_new(names, json_string(((ConnectorSpec *)connector_specs()->pdata[i])->name));
    json_each (description, json_get(catalog, "descriptions"))
        json_array_append(names, json_get(description, "name"));
    json_each_member (name, fault, json_get(catalog, "faults"))
        log_warn("the connector %s cannot be used: %s", name, json_string_value(fault));
    json_t *programs = json_array();
    json_each_member (file, stamp, supervisor->stamps)
        json_array_append_new(programs, json_string(file));
    json_object_update_new(supervisor->heartbeat, json_pack("{so so}", "connectors", names, "programs", programs));
    json_object_update(supervisor->heartbeat, (json_t *)catalog);
    supervisor->next_try_ms =
        json_object_size(json_get(catalog, "faults")) ? clock_now_ms() + LOOK_AGAIN_MS : INT64_MAX;
}

/* Describing runs other people's code, so it is a task for a slot, with no origin. */
static void watch_connectors(Supervisor *supervisor)
{
    if (supervisor->is_describing || clock_now_ms() < supervisor->next_look_ms)
        return;
    supervisor->next_look_ms = clock_now_ms() + LOOK_MS;
    json_auto_t *stamps = catalog_stamp();
    if (json_equal(stamps, supervisor->stamps) && clock_now_ms() < supervisor->next_try_ms)
        return;
    json_decref(supervisor->stamps);
    supervisor->stamps = g_steal_pointer(&stamps);
    supervisor->is_describing = true;
    json_auto_t *order = json_pack("{ss ss}", "type", "order", "kind", "describe");
    pool_start(supervisor->pool, order, NULL, -1);
}

static void send_report(void *context, void *origin, json_t *report)
{
    Supervisor *supervisor = context;
    if (!origin) {
        supervisor->is_describing = false;
        supervisor->next_try_ms = 0;
        if (json_get(report, "result"))
            take_catalog(supervisor, json_get(report, "result"));
        return;
    }
    wire_send(((Link *)origin)->wire, NULL, "report", report);
    if (json_flag(report, "busy"))
        link_beat_soon(origin); /* it sends no more until it hears */
}

/* Any coordinator can answer, which matters most for a token that must not be lost with the one that asked for it. */
static void send_question(void *supervisor, void *origin, json_t *question)
{
    const GPtrArray *links = ((Supervisor *)supervisor)->links;
    const Link *link = origin;
    for (unsigned i = 0; !link_is_live(link) && i < links->len; i++)
        link = links->pdata[i];
    wire_send(link->wire, NULL, "question", question);
}

/* A coordinator hears first of a slot that its own task has freed, and would keep it for ever. */
static int count_better_claims(const Supervisor *supervisor, const Link *origin, const json_t *order)
{
    int count = 0;
    for (unsigned i = 0; json_get(order, "rank") && i < supervisor->links->len; i++) {
        const Link *link = supervisor->links->pdata[i];
        count += link != origin && link->wants && link_is_live(link) &&
                 rank_compare(rank_from_json(link->wants), rank_from_json(json_get(order, "rank"))) < 0;
    }
    return count;
}

static void serve_link(Supervisor *supervisor, Link *link)
{
    Pool *pool = supervisor->pool;
    int slots = supervisor->options->slots;
    for (json_t *message; (message = link_receive(link)); json_decref(message)) {
        if (json_text_is(message, "type", "heartbeat"))
            pool_reconcile(pool, link, message);
        else if (json_text_is(message, "type", "answer"))
            pool_answer(pool, message);
        else
            pool_start(pool, message, link,
                       supervisor->draining ? slots : count_better_claims(supervisor, link, message));
    }
    if (link_reset_if_dead(link))
        pool_reconcile(pool, link, NULL);
    if (link->wants && link_is_live(link) && pool_count_running(pool) < slots)
        link_beat_soon(link);
    if (link_take_beat(link)) {
        pool_describe(pool, link, supervisor->heartbeat);
        wire_send(link->wire, NULL, "heartbeat", supervisor->heartbeat);
    }
}

static void touch_health_file(Supervisor *supervisor)
{
    if (!supervisor->options->health_file || clock_now_ms() - supervisor->touched_ms < SECOND_MS)
        return;
    supervisor->touched_ms = clock_now_ms();
    FILE *file = fopen(supervisor->options->health_file, "we");
    if (file)
        fclose(file);
}

static void turn(Supervisor *supervisor)
{
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(zmq_pollitem_t));
    g_array_append_vals(items, &(zmq_pollitem_t){.fd = supervisor->stop_fd, .events = ZMQ_POLLIN}, 1);
    watch_connectors(supervisor);
    pool_serve(supervisor->pool);
    for (unsigned i = 0; i < supervisor->links->len; i++) {
        Link *link = supervisor->links->pdata[i];
        serve_link(supervisor, link);
        wire_watch(link->wire, items);
        if (link_is_live(link))
            touch_health_file(supervisor);
    }
    pool_watch(supervisor->pool, items);
    zmq_poll(&g_array_index(items, zmq_pollitem_t, 0), (int)items->len, TICK_MS);
}

static void announce(const Supervisor *supervisor, const char *state)
{
    json_object_set_new(supervisor->heartbeat, "state", json_string(state));
    log_info("%s", state);
    for (unsigned i = 0; i < supervisor->links->len; i++) {
        const Link *link = supervisor->links->pdata[i];
        if (link->coordinator)
            wire_send(link->wire, NULL, "heartbeat", supervisor->heartbeat);
    }
}

/* A plan's snapshot is worth waiting for too, since its run starts again without it. A second signal ends the wait. */
static void drain(Supervisor *supervisor)
{
    supervisor->draining = true;
    announce(supervisor, "draining");
    int64_t deadline_ms = clock_now_ms() + supervisor->options->drain_ms;
    while (!pool_is_idle(supervisor->pool) && (clock_now_ms() < deadline_ms || pool_has_shielded(supervisor->pool)) &&
           !process_stop_signalled(supervisor->stop_fd, 0))
        turn(supervisor);
    pool_free(supervisor->pool);
    announce(supervisor, "stopped");
}

bool supervisor_serve(const SupervisorOptions *options, int stop_fd, GError **error)
{
    g_auto(GStrv) keys = secret_split(options->cluster_key);
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func((GDestroyNotify)link_free);
    for (char *const *address = options->coordinators; *address; address++) {
        Link *link = link_new(*address, keys, error);
        if (!link)
            return false;
        g_ptr_array_add(links, link);
    }

    g_autofree char *name = wire_process_name();
    json_auto_t *heartbeat = json_pack("{ss ss si ss}", "worker", name, "version", TIDEMARK_VERSION, "limit",
                                       options->slots, "state", "serving");
    Supervisor supervisor = {options, stop_fd, heartbeat, links, .stamps = catalog_stamp()};
    supervisor.pool = pool_new(options->slots, (PoolCallbacks){send_report, send_question, &supervisor});
    json_auto_t *catalog = catalog_describe();
    take_catalog(&supervisor, catalog);
    log_info("%s has %d slots", json_text(heartbeat, "worker"), options->slots);
    while (!process_stop_signalled(stop_fd, 0))
        turn(&supervisor);
    drain(&supervisor);
    json_decref(supervisor.stamps);
    return true;
}

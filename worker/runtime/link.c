#include "worker/runtime/link.h"

#include "common/base/clock.h"
#include "common/base/log.h"

enum {
    /* The timeout until a coordinator's heartbeat has named its own. */
    JOIN_TIMEOUT_MS = 5000,
    /* How long to wait after a refusal before trying again. */
    REFUSED_PAUSE_MS = 500,
};

/* The bounds of the timeout, whatever a heartbeat names. */
static const int64_t SHORTEST_TIMEOUT_MS = SECOND_MS;
static const int64_t LONGEST_TIMEOUT_MS = HOUR_MS;

Link *link_new(const char *address, char *const *cluster_keys, GError **error)
{
    Wire *wire = wire_connect(address, cluster_keys[0], error);
    if (!wire)
        return NULL;

    Link *link = g_new(Link, 1);
    *link = (Link){
        .address = address,
        .wire = wire,
        .cluster_keys = cluster_keys,
        .timeout_ms = JOIN_TIMEOUT_MS,
        .heard_ms = clock_now_ms(),
    };
    return link;
}

void link_free(Link *link)
{
    wire_free(link->wire);
    g_free(link->coordinator);
    g_free(link);
}

/* Records that `coordinator` now answers at the link's address. Its task numbers have nothing to do with those of the
 * one before, and it gets a heartbeat at once. */
static void join_coordinator(Link *link, const char *coordinator)
{
    g_free(link->coordinator);
    link->coordinator = g_strdup(coordinator);
    link->last_task_number = 0;
    link->next_heartbeat_ms = 0;
    link->has_logged_outage = false;
    log_info("joined coordinator %s at %s", link->coordinator, link->address);
}

/* Updates the link with what `message` shows about its coordinator. Returns whether the supervisor should act on it. */
static bool accept_message(Link *link, const CoordinatorMessage *message)
{
    if (!message->coordinator)
        return false;

    link->heard_ms = clock_now_ms();
    if (g_strcmp0(message->coordinator, link->coordinator) != 0)
        join_coordinator(link, message->coordinator);

    switch (message->type) {
    case COORDINATOR_SENT_HEARTBEAT:
        link->timeout_ms = CLAMP(message->heartbeat.timeout_ms, SHORTEST_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
        link->has_waiting_run = message->heartbeat.has_waiting_run;
        link->waiting_rank = message->heartbeat.waiting_rank;
        return true;

    case COORDINATOR_SENT_TASK_REQUEST:
        /* Task numbers only grow, so a request with no higher number is a repeat, and must not be carried out twice. */
        if (message->task_request.task_number <= link->last_task_number)
            return false;
        link->last_task_number = message->task_request.task_number;
        return true;

    case COORDINATOR_SENT_ANSWER:
        return true;

    case COORDINATOR_SENT_UNKNOWN:
        return false;
    }
    g_assert_not_reached();
}

CoordinatorMessage *link_receive(Link *link)
{
    while (true) {
        json_t *json = wire_receive(link->wire, NULL);
        if (!json)
            return NULL;

        g_autoptr(CoordinatorMessage) message = message_from_coordinator(json);
        if (accept_message(link, message))
            return g_steal_pointer(&message);
    }
}

/* After a refusal, moves on to the next cluster key, or from the last back to the first. Only then has every key been
 * refused, and that is logged once. */
static void try_next_key(Link *link)
{
    link->key_index++;
    if (link->cluster_keys[link->key_index])
        return;

    link->key_index = 0;
    if (!link->has_logged_outage)
        log_error("the coordinator at %s refused this worker. Give both the same TIDEMARK_CLUSTER_KEY", link->address);
    link->has_logged_outage = true;
}

static void log_silence_once(Link *link)
{
    if (!link->has_logged_outage)
        log_warn("no answer from %s. Is a coordinator up there?", link->address);
    link->has_logged_outage = true;
}

/* Forgets the coordinator, and connects anew with the current key. That takes a new socket, because one that was
 * refused once never tries again. If no new one can be had, the old one stays until link_reset_if_dead() tries again.
 */
static void reconnect(Link *link)
{
    Wire *new_wire = wire_connect(link->address, link->cluster_keys[link->key_index], NULL);
    if (new_wire) {
        wire_free(link->wire);
        link->wire = new_wire;
    }

    g_clear_pointer(&link->coordinator, g_free);
    link->timeout_ms = JOIN_TIMEOUT_MS;
    link->heard_ms = clock_now_ms();
    link->next_heartbeat_ms = 0;
}

bool link_reset_if_dead(Link *link)
{
    int64_t silence_ms = clock_now_ms() - link->heard_ms;
    if (wire_is_refused(link->wire)) {
        if (silence_ms <= REFUSED_PAUSE_MS)
            return false;
        try_next_key(link);
    } else {
        if (silence_ms <= link->timeout_ms)
            return false;
        log_silence_once(link);
    }

    reconnect(link);
    return true;
}

bool link_is_live(const Link *link)
{
    /* A coordinator that has been silent for a third of its timeout keeps its tasks, but is no longer relied on. */
    int64_t silence_ms = clock_now_ms() - link->heard_ms;
    return link->coordinator && silence_ms <= link->timeout_ms / 3;
}

bool link_take_due_heartbeat(Link *link)
{
    int64_t now_ms = clock_now_ms();
    if (now_ms < link->next_heartbeat_ms)
        return false;

    link->next_heartbeat_ms = now_ms + wire_heartbeat_interval_ms(link->timeout_ms);
    return true;
}

void link_hasten_heartbeat(Link *link)
{
    int64_t soon_ms = clock_now_ms() + WIRE_PROMPT_HEARTBEAT_MS;
    link->next_heartbeat_ms = MIN(link->next_heartbeat_ms, soon_ms);
}

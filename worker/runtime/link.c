#include "worker/runtime/link.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "worker/db/fence.h"

enum { JOIN_TIMEOUT_MS = 5000, SHORTEST_TIMEOUT_MS = 1000, REFUSED_PAUSE_MS = 500 };

Link *link_new(const char *address, char *const *keys, GError **error)
{
    Wire *wire = wire_connect(address, keys[0], error);
    if (!wire)
        return NULL;
    Link *link = g_new(Link, 1);
    *link = (Link){address, keys, wire, .timeout_ms = JOIN_TIMEOUT_MS, .heard_ms = clock_now_ms()};
    return link;
}

void link_free(Link *link)
{
    wire_free(link->wire);
    g_free(link->coordinator);
    json_decref(link->wants);
    g_free(link);
}

static bool accept_message(Link *link, const json_t *message)
{
    if (!json_text(message, "coordinator"))
        return false;
    link->heard_ms = clock_now_ms();
    if (!json_text_is(message, "coordinator", link->coordinator)) {
        g_free(link->coordinator);
        link->coordinator = g_strdup(json_text(message, "coordinator"));
        link->last_task = link->next_beat_ms = 0;
        link->warned = false;
        log_info("joined coordinator %s at %s", link->coordinator, link->address);
    }
    if (json_text_is(message, "type", "heartbeat")) {
        link->timeout_ms = CLAMP(json_int(message, "timeout_ms"), SHORTEST_TIMEOUT_MS, HOUR_MS);
        json_decref(link->wants);
        link->wants = json_incref(json_get(message, "wants"));
        return true;
    }
    if (json_text_is(message, "type", "answer"))
        return true;
    /* Task numbers only grow, so a repeated order is not carried out twice. */
    int64_t task = fence_from_order(message).task;
    bool is_new = json_text_is(message, "type", "order") && task > link->last_task;
    link->last_task = is_new ? task : link->last_task;
    return is_new;
}

json_t *link_receive(Link *link)
{
    for (json_t *message; (message = wire_receive(link->wire, NULL)); json_decref(message))
        if (accept_message(link, message))
            return message;
    return NULL;
}

/* A socket that was refused once never tries again, so only a new one will do. */
bool link_reset_if_dead(Link *link)
{
    bool refused = wire_is_refused(link->wire);
    if (clock_now_ms() - link->heard_ms <= (refused ? REFUSED_PAUSE_MS : link->timeout_ms))
        return false;
    if (refused)
        link->key = link->keys[link->key + 1] ? link->key + 1 : 0;
    if (!link->warned && (!refused || link->key == 0)) {
        link->warned = true;
        if (refused)
            log_error("the coordinator at %s refused this worker. Give both the same TIDEMARK_CLUSTER_KEY",
                      link->address);
        else
            log_warn("no answer from %s. Is a coordinator up there?", link->address);
    }
    Wire *fresh = wire_connect(link->address, link->keys[link->key], NULL);
    if (fresh) {
        wire_free(link->wire);
        link->wire = fresh;
    }
    g_clear_pointer(&link->coordinator, g_free);
    link->timeout_ms = JOIN_TIMEOUT_MS;
    link->heard_ms = clock_now_ms();
    link->next_beat_ms = 0;
    return true;
}

bool link_is_live(const Link *link)
{
    return link->coordinator && clock_now_ms() - link->heard_ms <= link->timeout_ms / 3;
}

bool link_take_beat(Link *link)
{
    if (clock_now_ms() < link->next_beat_ms)
        return false;
    link->next_beat_ms = clock_now_ms() + wire_beat_ms(link->timeout_ms);
    return true;
}

void link_beat_soon(Link *link)
{
    link->next_beat_ms = MIN(link->next_beat_ms, clock_now_ms() + WIRE_NEWS_MS);
}

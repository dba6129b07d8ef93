/* The link between coordinators and workers: ZeroMQ under CURVE, one JSON object to a message.
 *
 *   worker       heartbeat {worker, version, state, limit, running, slots, tasks: {id: rows so far},
 *                           connectors, descriptions, faults, programs}
 *                report    {task, and result, or error, or busy: true}
 *                question  {slot, number, kind, ...}; see coordinator/dispatch/worker_requests.h
 *   coordinator  heartbeat {coordinator, timeout_ms, tasks: {id: true}, holds: {load: token}, wants: rank}
 *                order     {coordinator, task, kind, rank, ...}
 *                answer    {coordinator, slot, number, and result or error}
 *                refusal   {}, to a peer of another protocol, which learns ours from it
 *
 * Sending never blocks and promises nothing. Heartbeats state everything that their sender believes
 * to be in flight, and each side drops what the other no longer lists. That one rule covers lost
 * messages, dead peers, cancellation and deadlines. */
#pragma once

#include <zmq.h>

#include "common/base/error.h"

enum {
    WIRE_PROTOCOL = 2,
    WIRE_MAX_MESSAGE_BYTES = 16 << 20,
    WIRE_SHIELD_MS = 40 * 1000,        /* how long a slot that was told to renew a token is safe from being killed */
    WIRE_NEWS_MS = 50,                 /* how soon a heartbeat follows a change that its peer is waiting for */
    WIRE_HOLD_ORPHANED_MS = 60 * 1000, /* how long a snapshot outlasts its coordinator: longer than any takeover */
};

/* How often to say that we are alive, to whoever gives us up after `timeout_ms`. */
static inline int64_t wire_beat_ms(int64_t timeout_ms)
{
    return MIN(timeout_ms / 10, 1000);
}

typedef struct Wire Wire;

/* A coordinator's end, which admits only those who hold `cluster_key`. `address` is HOST:PORT, and
 * port 0 takes a free one. */
Wire *wire_listen(const char *address, const char *cluster_key, GError **error);

/* A worker's end, to one coordinator. It connects, and reconnects, in the background. */
Wire *wire_connect(const char *address, const char *cluster_key, GError **error);

void wire_free(Wire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire, wire_free)

/* HOST:PORT, with the port that was taken. */
const char *wire_address(const Wire *wire);

/* Appends to an array of zmq_pollitem_t whatever wire_receive() has work for. */
void wire_watch(const Wire *wire, GArray *items);

/* Sets the message's `type` and sends it. `peer` is NULL at a worker's end. */
void wire_send(Wire *wire, GBytes *peer, const char *type, json_t *message);

/* The next message, or NULL if none is waiting. At a coordinator's end, `*peer` is set to a new
 * handle on the sender. Messages that wire_decode() refuses are logged, once a minute, and skipped. */
json_t *wire_receive(Wire *wire, GBytes **peer);
json_t *wire_decode(GBytes *body, GError **error);

/* At a worker's end: whether the coordinator has broken a handshake off, as it does for a wrong key. */
bool wire_is_refused(const Wire *wire);

/* A name for this process that no other has, even on a host of the same name. Newly allocated. */
char *wire_process_name(void);

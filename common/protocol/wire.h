/* The connection between coordinators and workers: ZeroMQ, encrypted with CURVE, one JSON object to a message.
 *
 * Every message has a `type` and the number of its `protocol`. A worker sends these types:
 *
 *   heartbeat  {worker, version, state, limit, running, slots, tasks: {id: rows so far},
 *               connectors, descriptions, faults, programs}
 *   report     {coordinator, task, and one of result, error and busy: true}. A task has ended.
 *   question   {slot, number, kind, ...}. A worker request; see coordinator/dispatch/worker_requests.h.
 *
 * A coordinator sends these:
 *
 *   heartbeat  {coordinator, timeout_ms, tasks: {id: true}, holds: {staging name: token}, wants: rank}
 *   order      {coordinator, task, kind, rank, ...}. A task request.
 *   answer     {coordinator, slot, number, and result or error}. The answer to a worker request.
 *   refusal    {}. For a peer of another protocol, which learns the number of ours from it.
 *
 * The heartbeat rule
 * ------------------
 *
 * Sending never blocks, and promises nothing: a message may be lost, and either process may die or freeze at any time.
 * Task requests and reports are not acknowledged, and there is no message for cancelling. One rule replaces all that:
 *
 *   Each heartbeat lists every task that its sender believes to be in flight, and each side drops what the other no
 *   longer lists.
 *
 * A worker kills a task as soon as a heartbeat lacks it. That is safe because messages keep their order, so a heartbeat
 * that follows a task request already lists its task. A coordinator must be more patient, since its task request or the
 * worker's report may still be on the way. It gives a task up once its worker has not listed it for `timeout_ms`.
 * Silence for `timeout_ms` counts, on both sides, as a heartbeat that lists nothing.
 *
 * For example, a coordinator has given a worker tasks 7 and 8, and the heartbeats of both list {7, 8}.
 *
 *   - Task 7 is cancelled, or passes its deadline. The coordinator just forgets it, and its next heartbeat lists {8}.
 *     The worker kills the slot that runs task 7.
 *   - The request for task 9 is lost. The coordinator lists {8, 9}, but the worker goes on listing {8}. After
 *     `timeout_ms`, the coordinator fails task 9 with a transient error, and its run tries again.
 *   - Task 8 ends, and its report is lost. The worker no longer lists it, so it fails just as task 9 did.
 *   - The worker freezes for a minute. The coordinator gives its tasks up, and has other workers repeat them. When the
 *     worker wakes, the first heartbeat that it reads without them ends them. Fencing sees to it that they change
 *     nothing in the meantime.
 *
 * coordinator/dispatch/fleet.c is the coordinator's half of the rule, and pool_reconcile() in worker/runtime/pool.c is
 * the worker's. The snapshots that slots hold open, listed under `holds`, follow a variant that pool.h describes. */
#pragma once

#include <zmq.h>

#include "common/base/error.h"

enum {
    /* Processes that differ in this number refuse each other's messages. */
    WIRE_PROTOCOL = 2,
    WIRE_MAX_MESSAGE_BYTES = 16 << 20,
    /* How long a slot that was told to renew a shared token is safe from being killed. */
    WIRE_SHIELD_MS = 40 * 1000,
    /* How soon a heartbeat follows a change that its peer is waiting for. */
    WIRE_PROMPT_HEARTBEAT_MS = 50,
    /* How long a slot holds a snapshot open that no coordinator claims. That is longer than any takeover takes. */
    WIRE_HOLD_ORPHANED_MS = 60 * 1000,
};

/* The time between heartbeats to a peer that gives us up after `timeout_ms` of silence: a tenth of that, so that a few
 * may be lost, and at most a second. */
int64_t wire_heartbeat_interval_ms(int64_t timeout_ms);

/* One end of the connection. A coordinator's end serves all its workers, and a worker has one for each coordinator. */
typedef struct Wire Wire;

/* Opens a coordinator's end, which admits only peers that have `cluster_key`. `address` is HOST:PORT, and port 0 takes
 * a free one. Fails if the address cannot be listened on. */
Wire *wire_listen(const char *address, const char *cluster_key, GError **error);

/* Opens a worker's end, to the coordinator at HOST:PORT. It connects, and reconnects, in the background. So it fails
 * only for an address that is malformed, and not for a coordinator that is down. */
Wire *wire_connect(const char *address, const char *cluster_key, GError **error);

/* Closes the end. A worker's end that is connected first waits a moment for its last messages to leave. */
void wire_free(Wire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire, wire_free)

/* HOST:PORT. At a coordinator's end, that has the port that was taken. Borrowed. */
const char *wire_address(const Wire *wire);

/* Appends to `items`, an array of zmq_pollitem_t, the sockets on which wire_receive() may find work. */
void wire_watch(const Wire *wire, GArray *items);

/* Sets `type` and `protocol` in `message`, and queues it. Never waits: the message is dropped if the queue is full or
 * the peer is unknown, and dropped and logged if it is too large. `peer` comes from wire_receive() at a coordinator's
 * end, and is NULL at a worker's. */
void wire_send(Wire *wire, GBytes *peer, const char *type, json_t *message);

/* Returns the next message as a new object, or NULL if none is waiting. Never waits. At a coordinator's end, also sets
 * `*peer` to a new handle on the sender; at a worker's, `peer` is NULL. Messages that wire_decode() refuses are logged,
 * once a minute, and skipped. Call this regularly, since it also admits the peers that are waiting to connect. */
json_t *wire_receive(Wire *wire, GBytes **peer);

/* Parses a message into a new object. Fails with ERROR_DATA unless it is a JSON object with a `type`, and with
 * ERROR_CONFIG if it is of another protocol. */
json_t *wire_decode(GBytes *body, GError **error);

/* At a worker's end, whether the coordinator has broken a handshake off, as it does for a wrong cluster key. The end
 * then never tries again. */
bool wire_is_refused(const Wire *wire);

/* Makes up a name for this process that no other has, even on a host of the same name. Each call gives another. Newly
 * allocated. */
char *wire_process_name(void);

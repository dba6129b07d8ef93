/* Live queries and live writes: one-off tasks that may take long, and whose lines flow on to an RPC client.
 *
 * The worker sends the lines in numbered pieces, each as the request `deliver` of worker_requests.h. The coordinator
 * appends each piece to the client's HTTP response, and ends that with the task's result. It tells the worker to wait
 * while the client is behind, so a stream holds little in memory.
 *
 * Only a write shows that a client has left. So blank lines go out while nothing else does, and the task is killed once
 * one of them finds the client gone. */
#pragma once

#include "coordinator/dispatch/one_off.h"
#include "coordinator/http/rpc.h"

typedef struct Streams Streams;

Streams *streams_new(void);

/* The tasks of all streams must have ended. */
void streams_free(Streams *streams);

/* Begins the response to `call`, and queues the task, as one_off_tasks_add() does. Takes over `request`, and sets its
 * `live.stream`. The call is finished when the task ends. */
void streams_open(Streams *streams, OneOffTasks *tasks, TaskRequest *request, int timeout_ms, RpcCall *call);

/* Passes on the piece in a worker's request `deliver`, and returns a new {is_full}. Fails with ERROR_PERMANENT if the
 * stream has ended, or if it was begun by another task. */
json_t *streams_deliver(Streams *streams, const json_t *request, GError **error);

/* Writes a blank line to each client that has had nothing for a while. */
void streams_serve(Streams *streams);

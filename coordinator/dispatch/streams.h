/* Errands that may take long, and whose lines flow on to their client as a worker delivers them.
 *
 * A worker is told to wait while its client is behind, so a stream holds little. Blank lines go out while nothing else
 * does, which shows whether the client is still there. If it is not, the errand is killed. */
#pragma once

#include "coordinator/dispatch/one_off.h"
#include "coordinator/http/rpc.h"

typedef struct Streams Streams;

Streams *streams_new(void);

/* Their errands must have ended. */
void streams_free(Streams *streams);

/* As one_off_tasks_add(), and finishes `call`. */
void streams_open(Streams *streams, OneOffTasks *errands, json_t *order, int timeout_ms, RpcCall *call);

/* Answers the question `deliver`; see broker.h. */
json_t *streams_deliver(Streams *streams, const json_t *question, GError **error);

void streams_serve(Streams *streams);

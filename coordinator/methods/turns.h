/* Gives a request its turn at a collection that is running continuously.
 *
 * Starting a run, verifying, moving a checkpoint and some changes of settings need the collection's lease, and fail
 * while a run has it. A busy continuous collection passes its lease from each run straight to the next, so such a
 * request would never succeed. Its call is therefore kept, the collection is made to yield, and the method is called
 * again until the run under way has ended.
 *
 * After a few seconds the call fails with ERROR_BUSY, before its client would give up. The command line then makes it
 * again. A collection yields only for a moment at a time, so a coordinator that dies holds nothing up. */
#pragma once

#include "coordinator/background/services.h"
#include "coordinator/http/rpc.h"

/* The RpcCaller for all methods. It keeps a call that a continuous run is in the way of. */
json_t *turns_call_method(Services *services, const RpcMethod *method, json_t *params, RpcCall *call, GError **error);

/* Tries the waiting calls again, and answers those that no longer have to wait. */
void turns_serve(Services *services);

/* Fails every waiting call with a transient error. */
void turns_refuse_all(Services *services);

/* JSON-RPC 2.0 over HTTP: from a request's body to a method, and from the method's outcome to a response.
 *
 * The methods themselves are in coordinator/methods/, as tables of RpcMethod. A coordinator has one thread, so a method
 * that has to wait, as for a worker, returns at once and finishes its call later. Batches of requests are not
 * supported. */
#pragma once

#include "common/config/setting.h"
#include "coordinator/http/server.h"

/* One call, from its request until its response. */
typedef struct RpcCall RpcCall;

/* What methods work with. This module only passes it on. */
typedef struct Services Services;

typedef struct {
    const char *name;
    const char *help;
    const Setting *params;
    const char *example; /* of its parameters, as JSON with ' for " */

    /* Carries the method out, with `params` checked and their defaults filled in. It ends in one of three ways: it
     * returns a new result; or returns NULL with an error; or returns NULL with no error, having kept `call` for a
     * later rpc_call_finish(). */
    json_t *(*call)(Services *services, const json_t *params, RpcCall *call, GError **error);
} RpcMethod;

/* Calls `method->call` with the other arguments, and ends in one of the same three ways. */
typedef json_t *(*RpcCaller)(Services *services, const RpcMethod *method, json_t *params, RpcCall *call,
                             GError **error);

/* Has `caller` call the method that `body` names, and sees to it that `request` is answered, now or later. `tables` is
 * an array of tables of methods that ends with NULL, and each table ends with an empty row. */
void rpc_dispatch(const RpcMethod *const *tables, RpcCaller caller, Services *services, HttpRequest *request,
                  const GString *body);

/* Responds with `result` or with `error`, both of which are borrowed, and frees the call. */
void rpc_call_finish(RpcCall *call, const json_t *result, const GError *error);

/* Works as rpc_call_finish() does, for what a method itself has returned. After a passing failure, the response says
 * that the call may be made again. */
void rpc_call_return(RpcCall *call, const json_t *result, const GError *error);

/* Makes the call's HTTP response a stream of lines, and returns the request to write them to. rpc_call_finish() then
 * writes the JSON-RPC response as the last line. If the client leaves first, `on_leave` is called, as described for
 * http_request_begin_stream(), and the call must then be finished with neither a result nor an error. */
HttpRequest *rpc_call_begin_stream(RpcCall *call, void (*on_leave)(void *context), void *context);

/* JSON-RPC 2.0: from a request's body to a method, and from its outcome to a response. */
#pragma once

#include "common/config/setting.h"
#include "coordinator/http/server.h"

typedef struct RpcCall RpcCall;
typedef struct Services Services;

typedef struct {
    const char *name;
    const char *help;
    const Setting *params;
    const char *example; /* of its parameters, as JSON with ' for " */
    /* Returns the result; or NULL with an error; or, having kept `call` to finish later, just NULL. */
    json_t *(*call)(Services *services, const json_t *params, RpcCall *call, GError **error);
} RpcMethod;

/* `tables` ends with NULL, and each table with an empty row. */
void rpc_dispatch(const RpcMethod *const *tables, Services *services, HttpRequest *request, const GString *body);

/* Answers with `result` or `error`, and frees the call. */
void rpc_call_finish(RpcCall *call, const json_t *result, const GError *error);

/* Has the response be the last line of a stream; see http_request_begin_stream(). Once its client has left, finish the
 * call with neither a result nor an error. */
HttpRequest *rpc_call_begin_stream(RpcCall *call, void (*on_leave)(void *context), void *context);

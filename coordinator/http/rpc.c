#include "coordinator/http/rpc.h"

#include <microhttpd.h>

#include "common/base/json.h"
#include "common/base/json_bulk.h"

/* JSON-RPC 2.0 defines the first four codes, and leaves the range of the last two to the server. */
typedef enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_METHOD_FAILED = -32000,
    RPC_UNAVAILABLE = -32001, /* a passing failure, as when our database is down; the call may be made again */
} RpcErrorCode;

struct RpcCall {
    HttpRequest *request;
    json_t *id;              /* JSON's null until the request has been read; NULL for a notification, which has no id */
    RpcErrorCode error_code; /* what the response will say if the call fails at the stage that it has reached */
    bool is_stream;
};

/* Returns a new JSON-RPC response for `call`, with its `result` or its `error`. */
static json_t *make_response(const RpcCall *call, const json_t *result, const GError *error)
{
    json_t *response = json_pack("{ss sO? sO*}", "jsonrpc", "2.0", "id", call->id, "result", result);
    if (error) {
        /* `message` is for any client to show. From `data`, our own command line rebuilds the error with its class. */
        g_autofree char *message = error_describe(error);
        json_t *failure =
            json_pack("{si ss so}", "code", call->error_code, "message", message, "data", error_to_json(error));
        json_object_set_new(response, "error", failure);
    }
    return response;
}

/* Ends the HTTP request of `call` with the JSON-RPC `response`. */
static void send_response(const RpcCall *call, const json_t *response)
{
    if (call->is_stream) {
        g_autofree char *text = json_format(response);
        g_autofree char *line = g_strconcat(text, "\n", NULL);
        http_request_write(call->request, line, true);
        return;
    }

    /* JSON-RPC gives a notification no response, even if it has failed. */
    if (!call->id) {
        http_request_answer(call->request, MHD_HTTP_NO_CONTENT, NULL);
        return;
    }

    http_request_answer(call->request, MHD_HTTP_OK, response);
}

void rpc_call_finish(RpcCall *call, const json_t *result, const GError *error)
{
    /* When the client of a stream has left, its HTTP request is gone, and must not be touched. */
    bool has_client_left = call->is_stream && !result && !error;
    if (!has_client_left) {
        json_auto_t *response = make_response(call, result, error);
        send_response(call, response);
    }

    json_decref(call->id);
    g_free(call);
}

void rpc_call_return(RpcCall *call, const json_t *result, const GError *error)
{
    if (error_is_retryable(error))
        call->error_code = RPC_UNAVAILABLE;
    rpc_call_finish(call, result, error);
}

HttpRequest *rpc_call_begin_stream(RpcCall *call, void (*on_leave)(void *context), void *context)
{
    call->is_stream = true;
    http_request_begin_stream(call->request, on_leave, context);
    return call->request;
}

/* Finds the method `name` in `tables`. If there is none, the error suggests the nearest. */
static const RpcMethod *find_method(const RpcMethod *const *tables, const char *name, GError **error)
{
    json_auto_t *other_names = json_array();
    for (const RpcMethod *const *table = tables; *table; table++) {
        for (const RpcMethod *method = *table; method->name; method++) {
            if (strcmp(method->name, name) == 0)
                return method;
            json_array_append_new(other_names, json_string(method->name));
        }
    }

    g_autofree char *hint = suggest_known_name(name, other_names);
    error_set(error, ERROR_CONFIG, "there is no method \"%s\". %s", name, hint);
    return NULL;
}

/* Parses `body` into a new object that is a JSON-RPC request with a `method`. On failure, sets the call's error code.
 */
static json_t *parse_request(RpcCall *call, const GString *body, GError **error)
{
    /* jansson's own message is not used, because it would quote the body, which may hold a secret. */
    json_auto_t *request = json_bulk_parse(body->str, body->len, NULL);
    if (!request) {
        call->error_code = RPC_PARSE_ERROR;
        error_set(error, ERROR_CONFIG, "the request is not valid JSON");
        return NULL;
    }

    if (!json_text_is(request, "jsonrpc", "2.0") || !json_text(request, "method")) {
        call->error_code = RPC_INVALID_REQUEST;
        error_set(error, ERROR_CONFIG, "a request is one object, with \"jsonrpc\": \"2.0\", an id, and a method");
        return NULL;
    }
    return g_steal_pointer(&request);
}

/* Reads the request in `body`, and calls its method. Sets the call's id, and the code for any error. Ends in one of the
 * three ways of RpcMethod.call: with a new result, with an error, or with neither if the method has kept the call. */
static json_t *call_method(const RpcMethod *const *tables, RpcCaller caller, Services *services, RpcCall *call,
                           const GString *body, GError **error)
{
    json_auto_t *request = parse_request(call, body, error);
    if (!request)
        return NULL;

    /* A request whose id is null is still answered. Only one with no id at all is a notification. */
    call->id = json_incref(json_object_get(request, "id"));

    const RpcMethod *method = find_method(tables, json_text(request, "method"), error);
    if (!method) {
        call->error_code = RPC_METHOD_NOT_FOUND;
        return NULL;
    }

    json_auto_t *params = settings_parse(SETTING_TABLES(method->params), json_get(request, "params"), error);
    if (!params) {
        call->error_code = RPC_INVALID_PARAMS;
        error_nest_setting(error, "params");
        return NULL;
    }

    /* The code is set beforehand, because the method may keep the call and fail it later. */
    call->error_code = RPC_METHOD_FAILED;
    return caller(services, method, params, call, error);
}

void rpc_dispatch(const RpcMethod *const *tables, RpcCaller caller, Services *services, HttpRequest *request,
                  const GString *body)
{
    RpcCall *call = g_new(RpcCall, 1);
    *call = (RpcCall){.request = request, .id = json_null()};

    g_autoptr(GError) error = NULL;
    json_auto_t *result = call_method(tables, caller, services, call, body, &error);

    /* With neither a result nor an error, the method has kept the call, and will finish it. */
    if (!result && !error)
        return;

    rpc_call_return(call, result, error);
}

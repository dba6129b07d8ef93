#include "coordinator/http/rpc.h"

#include "common/base/json.h"

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    METHOD_FAILED = -32000,
    UNAVAILABLE = -32001, /* our database is; the call may be made again */
};

struct RpcCall {
    HttpRequest *request;
    json_t *id; /* NULL for a notification, which gets no response */
    int error_code;
    bool streams;
};

static json_t *describe_error(int code, const GError *error)
{
    g_autofree char *message = error_describe(error);
    return json_pack("{si ss so}", "code", code, "message", message, "data", error_to_json(error));
}

void rpc_call_finish(RpcCall *call, const json_t *result, const GError *error)
{
    json_auto_t *response = json_pack("{ss sO? sO* so*}", "jsonrpc", "2.0", "id", call->id, "result", result, "error",
                                      error ? describe_error(call->error_code, error) : NULL);
    g_autofree char *text = call->streams ? json_format(response) : NULL;
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    if (!call->streams)
        http_request_answer(call->request, call->id ? 200 : 204, call->id ? response : NULL);
    else if (result || error)
        http_request_write(call->request, line, true);
    json_decref(call->id);
    g_free(call);
}

HttpRequest *rpc_call_begin_stream(RpcCall *call, void (*on_leave)(void *context), void *context)
{
    call->streams = true;
    http_request_begin_stream(call->request, on_leave, context);
    return call->request;
}

static const RpcMethod *find_method(const RpcMethod *const *tables, const char *name, GError **error)
{
    json_auto_t *known = json_array();
    for (; *tables; tables++) {
        for (const RpcMethod *method = *tables; method->name; method++) {
            if (strcmp(method->name, name) == 0)
                return method;
            json_array_append_new(known, json_string(method->name));
        }
    }
    g_autofree char *hint = settings_suggest(name, known);
    error_set(error, ERROR_CONFIG, "there is no method \"%s\". %s", name, hint);
    return NULL;
}

/* Moves `call->error_code` on as each stage is passed. */
static json_t *invoke(const RpcMethod *const *tables, Services *services, RpcCall *call, const GString *body,
                      GError **error)
{
    json_auto_t *request = json_parse(body->str, body->len, NULL);
    if (!request) { /* jansson's own message would quote the body, which may hold a secret */
        error_set(error, ERROR_CONFIG, "the request is not valid JSON");
        return NULL;
    }
    call->error_code = INVALID_REQUEST;
    if (!json_text_is(request, "jsonrpc", "2.0") || !json_text(request, "method")) {
        error_set(error, ERROR_CONFIG, "a request is one object, with \"jsonrpc\": \"2.0\", an id, and a method");
        return NULL;
    }
    call->id = json_incref(json_object_get(request, "id"));
    call->error_code = METHOD_NOT_FOUND;
    const RpcMethod *method = find_method(tables, json_text(request, "method"), error);
    if (!method)
        return NULL;
    call->error_code = INVALID_PARAMS;
    json_auto_t *params = settings_parse(SETTING_TABLES(method->params), json_get(request, "params"), error);
    if (!params) {
        error_nest_setting(error, "params");
        return NULL;
    }
    call->error_code = METHOD_FAILED;
    return method->call(services, params, call, error);
}

void rpc_dispatch(const RpcMethod *const *tables, Services *services, HttpRequest *request, const GString *body)
{
    RpcCall *call = g_new(RpcCall, 1);
    *call = (RpcCall){.request = request, .id = json_null(), .error_code = PARSE_ERROR};
    g_autoptr(GError) error = NULL;
    json_auto_t *result = invoke(tables, services, call, body, &error);
    if (error_is_retryable(error))
        call->error_code = UNAVAILABLE;
    if (result || error)
        rpc_call_finish(call, result, error);
}

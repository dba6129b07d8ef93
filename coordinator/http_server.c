#include "coordinator/http_server.h"

#include <microhttpd.h>

#include "common/json.h"
#include "common/secret.h"

enum { MAX_BODY_BYTES = 8 << 20, IDLE_TIMEOUT_S = 30, MAX_CONNECTIONS = 512 };

struct HttpServer {
    struct MHD_Daemon *daemon;
    const char *token;
    const HttpRoute *routes;
    void *context;
};

struct HttpRequest {
    struct MHD_Connection *connection;
    const HttpRoute *route;
    GString *body;
    bool suspended;
    unsigned status; /* 0 until it is answered */
    char *answer;
};

void http_request_answer(HttpRequest *request, unsigned status, const json_t *body)
{
    g_autofree char *text = body ? json_format(body) : NULL;
    request->status = status;
    request->answer = g_strconcat(text ?: "", text ? "\n" : "", NULL);
    if (request->suspended)
        MHD_resume_connection(request->connection);
}

static void refuse(HttpRequest *request, unsigned status, const char *message)
{
    json_auto_t *body = json_pack("{s{ss}}", "error", "message", message);
    http_request_answer(request, status, body);
}

static enum MHD_Result send_answer(const HttpRequest *request)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(request->answer), request->answer, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    enum MHD_Result queued = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return queued;
}

static const char *header(const HttpRequest *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name) ?: "";
}

static bool has_token(const HttpServer *server, const HttpRequest *request)
{
    static const char SCHEME[] = "Bearer ";
    const char *given = header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    return g_ascii_strncasecmp(given, SCHEME, strlen(SCHEME)) == 0 &&
           secret_equal(given + strlen(SCHEME), server->token);
}

static void admit(const HttpServer *server, HttpRequest *request, const char *method, const char *path)
{
    request->route = server->routes;
    while (request->route->path && strcmp(request->route->path, path) != 0)
        request->route++;
    if (!request->route->path)
        refuse(request, MHD_HTTP_NOT_FOUND, "nothing is served at this path; RPC is POST /rpc");
    else if (request->route->needs_token && !has_token(server, request))
        refuse(request, MHD_HTTP_UNAUTHORIZED, "the token is missing or wrong; send Authorization: Bearer TOKEN");
    else if (strcmp(request->route->method, method) != 0)
        refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path does not take that method");
    else if (g_ascii_strtoull(header(request, MHD_HTTP_HEADER_CONTENT_LENGTH), NULL, 10) > MAX_BODY_BYTES)
        refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "the request is over the limit of 8 MiB");
}

/* Called for the headers, for each piece of the body, at its end, and again after a resume. */
static enum MHD_Result advance_request(void *context, struct MHD_Connection *connection, const char *path,
                                       const char *method, const char *version, const char *piece, size_t *piece_size,
                                       void **state)
{
    const HttpServer *server = context;
    HttpRequest *request = *state;
    if (!request) {
        *state = request = g_new(HttpRequest, 1);
        *request = (HttpRequest){.connection = connection, .body = g_string_new(NULL)};
        admit(server, request, method, path);
        return request->status ? send_answer(request) : MHD_YES;
    }
    if (*piece_size) {
        g_string_append_len(request->body, piece, (gssize)*piece_size);
        *piece_size = 0;
        return request->body->len <= MAX_BODY_BYTES ? MHD_YES : MHD_NO; /* chunked, so no length was declared */
    }
    if (!request->status)
        request->route->handle(server->context, request, request->body);
    if (request->status)
        return send_answer(request);
    request->suspended = true;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

static void end_request(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode reason)
{
    HttpRequest *request = *state;
    if (!request)
        return;
    g_string_free(request->body, true);
    g_free(request->answer);
    g_free(request);
}

HttpServer *http_server_new(int fd, const char *token, const HttpRoute *routes, void *context, GError **error)
{
    g_autofree HttpServer *server = g_new(HttpServer, 1);
    *server = (HttpServer){.token = token, .routes = routes, .context = context};
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, advance_request, server,
                                      MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
                                      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
                                      MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_END);
    if (server->daemon)
        return g_steal_pointer(&server);
    error_set(error, ERROR_PERMANENT, "cannot start the HTTP server");
    return NULL;
}

void http_server_free(HttpServer *server)
{
    http_server_serve(server);
    MHD_stop_daemon(server->daemon);
    g_free(server);
}

int http_server_fd(const HttpServer *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

void http_server_serve(HttpServer *server)
{
    /* Its sockets are edge-triggered: a timeout of zero means work that no poll would announce. */
    enum { MAX_ROUNDS = 1000 };
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    for (int round = 0; round < MAX_ROUNDS && timeout_ms == 0; round++)
        if (MHD_run(server->daemon) != MHD_YES || MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
            return;
}

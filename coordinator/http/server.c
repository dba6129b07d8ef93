#include "coordinator/http/server.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/secret.h"

enum {
    MAX_BODY_BYTES = 8 << 20,
    MAX_OPEN_BODY_BYTES = 1 << 20, /* where no token is asked for */
    HEADERS_TIMEOUT_MS = 5000,     /* until a client has shown its token */
    IDLE_TIMEOUT_S = 10,
    STREAM_TIMEOUT_S = 600, /* for a client that has stopped reading */
    STREAM_BLOCK_BYTES = 64 * 1024,
    BODY_TIMEOUT_MS = 60 * 1000,
    MAX_WAITING = 256,
    MAX_CONNECTIONS = 512,
};

struct HttpServer {
    struct MHD_Daemon *daemon;
    const HttpRoute *routes;
    void *context;
    char **tokens;
    char *certificate, *key;
    GQueue waiting; /* of Peer: those that have yet to make a request, oldest first */
};

/* libmicrohttpd's own timeout starts again with every byte. */
typedef struct {
    int fd;
    int64_t since_ms;
} Peer;

struct HttpRequest {
    struct MHD_Connection *connection;
    const HttpRoute *route;
    const char *path;
    GString *body;
    int64_t begun_ms;
    bool suspended;
    unsigned status; /* 0 until it is answered */
    const char *type;
    char *answer;
    GString *unsent; /* of an answer that streams */
    size_t sent;
    bool is_ended;
    void (*on_leave)(void *context);
    void *context;
};

static void resume(HttpRequest *request)
{
    if (request->suspended)
        MHD_resume_connection(request->connection);
    request->suspended = false;
}

void http_request_answer_text(HttpRequest *request, unsigned status, const char *type, const char *body)
{
    request->status = status;
    request->type = type;
    request->answer = g_strdup(body);
    resume(request);
}

void http_request_begin_stream(HttpRequest *request, void (*on_leave)(void *context), void *context)
{
    request->unsent = g_string_new(NULL);
    request->on_leave = on_leave;
    request->context = context;
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)STREAM_TIMEOUT_S);
    http_request_answer_text(request, MHD_HTTP_OK, "application/jsonl", NULL);
}

size_t http_request_write(HttpRequest *request, const char *text, bool is_last)
{
    g_string_append(g_string_erase(request->unsent, 0, (gssize)request->sent), text);
    request->sent = 0;
    request->is_ended = is_last;
    resume(request);
    return request->unsent->len;
}

static ssize_t read_stream(void *context, uint64_t position, char *buffer, size_t room)
{
    HttpRequest *request = context;
    size_t size = MIN(room, request->unsent->len - request->sent);
    memcpy(buffer, request->unsent->str + request->sent, size);
    request->sent += size;
    if (!size && request->is_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!size && !request->suspended) {
        request->suspended = true;
        MHD_suspend_connection(request->connection);
    }
    return (ssize_t)size;
}

void http_request_answer(HttpRequest *request, unsigned status, const json_t *body)
{
    g_autofree char *text = body ? json_format(body) : NULL;
    g_autofree char *line = g_strconcat(text ?: "", text ? "\n" : "", NULL);
    http_request_answer_text(request, status, "application/json", line);
}

static Peer *peer_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void await_request(HttpServer *server, Peer *peer)
{
    peer->since_ms = clock_now_ms();
    g_queue_remove(&server->waiting, peer);
    g_queue_push_tail(&server->waiting, peer);
}

static void track_peer(void *server, struct MHD_Connection *connection, void **peer,
                       enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *peer = g_memdup2(&(Peer){MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd},
                          sizeof(Peer));
        await_request(server, *peer);
    } else {
        g_queue_remove(&((HttpServer *)server)->waiting, *peer);
        g_free(*peer);
    }
}

static void hang_up_on_stalled(HttpServer *server)
{
    for (const Peer *peer; (peer = g_queue_peek_head(&server->waiting)); g_queue_pop_head(&server->waiting)) {
        if (clock_now_ms() - peer->since_ms < HEADERS_TIMEOUT_MS && server->waiting.length <= MAX_WAITING)
            return;
        shutdown(peer->fd, SHUT_RDWR);
    }
}

static void refuse(HttpRequest *request, unsigned status, const char *message)
{
    json_auto_t *body = json_pack("{s{ss}}", "error", "message", message);
    http_request_answer(request, status, body);
}

static enum MHD_Result send_answer(HttpRequest *request)
{
    struct MHD_Response *response =
        request->unsent
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, request, NULL)
            : MHD_create_response_from_buffer(strlen(request->answer), request->answer, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, request->type);
    for (const HttpHeader *header = request->route->headers; header && header->name; header++)
        MHD_add_response_header(response, header->name, header->value);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    enum MHD_Result queued = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return queued;
}

const char *http_request_header(const HttpRequest *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name) ?: "";
}

const char *http_request_rest_of_path(const HttpRequest *request)
{
    return request->path + strlen(request->route->path);
}

static size_t most_bytes(const HttpRequest *request)
{
    return request->route->needs_token ? MAX_BODY_BYTES : MAX_OPEN_BODY_BYTES;
}

static bool has_token(const HttpServer *server, const HttpRequest *request)
{
    static const char SCHEME[] = "Bearer ";
    const char *given = http_request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    bool matched = false;
    for (char **token = server->tokens; *token && g_ascii_strncasecmp(given, SCHEME, strlen(SCHEME)) == 0; token++)
        matched |= secret_equal(given + strlen(SCHEME), *token);
    return matched;
}

static void admit(const HttpServer *server, HttpRequest *request, const char *method, const char *path)
{
    request->route = server->routes;
    request->path = path;
    while (request->route->path && !(request->route->is_prefix ? g_str_has_prefix(path, request->route->path)
                                                               : strcmp(request->route->path, path) == 0))
        request->route++;
    if (!request->route->path)
        refuse(request, MHD_HTTP_NOT_FOUND, "nothing is served at this path; RPC is POST /rpc");
    else if (request->route->needs_token && !has_token(server, request))
        refuse(request, MHD_HTTP_UNAUTHORIZED, "the token is missing or wrong; send Authorization: Bearer TOKEN");
    else if (strcmp(request->route->method, method) != 0)
        refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path does not take that method");
    else if (g_ascii_strtoull(http_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH), NULL, 10) >
             most_bytes(request))
        refuse(request, MHD_HTTP_CONTENT_TOO_LARGE,
               request->route->needs_token ? "the request is over the limit of 8 MiB"
                                           : "the request is over the limit of 1 MiB");
}

/* Called for the headers, for each piece of the body, at its end, and again after a resume. */
static enum MHD_Result advance_request(void *context, struct MHD_Connection *connection, const char *path,
                                       const char *method, const char *version, const char *piece, size_t *piece_size,
                                       void **state)
{
    HttpServer *server = context;
    HttpRequest *request = *state;
    if (!request) {
        *state = request = g_new(HttpRequest, 1);
        *request = (HttpRequest){.connection = connection, .body = g_string_new(NULL), .begun_ms = clock_now_ms()};
        admit(server, request, method, path);
        if (!request->status && request->route->needs_token)
            g_queue_remove(&server->waiting, peer_of(connection));
        return request->status ? send_answer(request) : MHD_YES;
    }
    if (*piece_size) {
        g_string_append_len(request->body, piece, (gssize)*piece_size);
        *piece_size = 0;
        bool fits = request->body->len <= most_bytes(request); /* a chunked body declares no length */
        return fits && clock_now_ms() - request->begun_ms < BODY_TIMEOUT_MS ? MHD_YES : MHD_NO;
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
    await_request(context, peer_of(connection));
    if (request->unsent && !request->is_ended)
        request->on_leave(request->context);
    if (request->unsent)
        g_string_free(request->unsent, true);
    g_string_free(request->body, true);
    g_free(request->answer);
    g_free(request);
}

static bool read_pem(const char *path, char **text, GError **error)
{
    g_autoptr(GError) problem = NULL;
    return !path || g_file_get_contents(path, text, NULL, &problem) ||
           fail(error, ERROR_CONFIG, "%s", problem->message);
}

static bool start_daemon(HttpServer *server, int fd, GError **error)
{
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
                                   {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
                                   {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
                                   {MHD_OPTION_END}};
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (server->key ? MHD_USE_TLS : 0), 0,
                                      NULL, NULL, advance_request, server, MHD_OPTION_LISTEN_SOCKET, fd,
                                      MHD_OPTION_NOTIFY_COMPLETED, end_request, server, MHD_OPTION_NOTIFY_CONNECTION,
                                      track_peer, server, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
                                      MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_ARRAY,
                                      server->key ? tls : &tls[G_N_ELEMENTS(tls) - 1], MHD_OPTION_END);
    if (!server->daemon && server->key)
        return fail(error, ERROR_CONFIG,
                    "the TLS certificate and key must be a matching pair, in PEM, with no passphrase");
    return server->daemon || fail(error, ERROR_PERMANENT, "cannot start the HTTP server");
}

HttpServer *http_server_new(int fd, const HttpService *service, GError **error)
{
    HttpServer *server = g_new(HttpServer, 1);
    *server =
        (HttpServer){.routes = service->routes, .context = service->context, .tokens = secret_split(service->tokens)};
    if (read_pem(service->certificate, &server->certificate, error) && read_pem(service->key, &server->key, error) &&
        start_daemon(server, fd, error))
        return server;
    http_server_free(server);
    return NULL;
}

void http_server_free(HttpServer *server)
{
    if (server->daemon) {
        http_server_serve(server);
        MHD_stop_daemon(server->daemon);
    }
    g_strfreev(server->tokens);
    g_free(server->certificate);
    g_free(server->key);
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
            break;
    hang_up_on_stalled(server);
}

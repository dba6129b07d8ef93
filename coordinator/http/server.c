/* Anyone who can reach the port can open connections, and could keep all of them busy by sending a request one byte at
 * a time. libmicrohttpd's own timeout does not help, because it starts again with every byte.
 *
 * So the server keeps a queue of the connections that are *unproven*: those that are not in the middle of a request
 * with a valid token. A connection joins the queue when it opens and whenever one of its requests ends, and leaves it
 * by showing a token. It is hung up on after five seconds in the queue, or sooner if it is the oldest of too many. Half
 * of all connections are thus always left for clients that have a token. */
#include "coordinator/http/server.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/secret.h"

enum {
    MAX_CONNECTIONS = 512,
    MAX_UNPROVEN_CONNECTIONS = MAX_CONNECTIONS / 2,
    UNPROVEN_TIMEOUT_MS = 5000,
    /* libmicrohttpd's own timeout, for a connection on which no byte moves. */
    IDLE_TIMEOUT_S = 10,
    /* The most passes of libmicrohttpd in one http_server_serve(), so that busy clients cannot starve its caller. */
    MAX_PASSES = 1000,
    BYTES_PER_MIB = 1 << 20,
};

/* What we keep about each open connection. */
typedef struct {
    int fd;
    int64_t unproven_since_ms;
} Peer;

struct HttpServer {
    struct MHD_Daemon *daemon;
    const HttpRoute *routes;
    void *context;
    char **tokens;

    /* The texts of the PEM files, or NULL for plain HTTP. */
    char *certificate;
    char *key;

    GQueue unproven_peers; /* of Peer, oldest first */
};

/* The Peer that track_connection() has attached to `connection`. */
static Peer *find_peer(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Puts `peer` at the back of the queue of unproven connections, and starts its time to show a token afresh. */
static void mark_unproven(HttpServer *server, Peer *peer)
{
    peer->unproven_since_ms = clock_now_ms();
    g_queue_remove(&server->unproven_peers, peer);
    g_queue_push_tail(&server->unproven_peers, peer);
}

/* libmicrohttpd's callback for a connection that has opened or closed. `*socket_context` holds the connection's Peer.
 */
static void track_connection(void *context, struct MHD_Connection *connection, void **socket_context,
                             enum MHD_ConnectionNotificationCode event)
{
    HttpServer *server = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        Peer *peer = g_new0(Peer, 1);
        peer->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *socket_context = peer;
        mark_unproven(server, peer);
    } else {
        Peer *peer = *socket_context;
        g_queue_remove(&server->unproven_peers, peer);
        g_free(peer);
    }
}

/* Hangs up on each connection that has gone too long without showing a token, and on the oldest of those without one
 * while there are too many. */
static void hang_up_on_unproven_peers(HttpServer *server)
{
    GQueue *queue = &server->unproven_peers;
    while (!g_queue_is_empty(queue)) {
        const Peer *oldest = g_queue_peek_head(queue);
        bool is_overdue = clock_now_ms() - oldest->unproven_since_ms >= UNPROVEN_TIMEOUT_MS;
        if (!is_overdue && queue->length <= MAX_UNPROVEN_CONNECTIONS)
            return;

        /* The socket is libmicrohttpd's to close. It does so once it finds the socket shut down. */
        shutdown(oldest->fd, SHUT_RDWR);
        g_queue_pop_head(queue);
    }
}

static bool route_serves_path(const HttpRoute *route, const char *path)
{
    if (route->is_prefix)
        return g_str_has_prefix(path, route->path);
    return strcmp(path, route->path) == 0;
}

/* The first route that serves `path`. If none does, returns the empty row that ends the table, whose `path` is NULL. */
static const HttpRoute *find_route(const HttpServer *server, const char *path)
{
    const HttpRoute *route = server->routes;
    while (route->path && !route_serves_path(route, path))
        route++;
    return route;
}

/* Whether the request's Authorization header has one of the server's tokens. */
static bool has_valid_token(const HttpServer *server, const HttpRequest *request)
{
    static const char SCHEME[] = "Bearer ";

    const char *authorization = http_request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (g_ascii_strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
        return false;
    const char *given = authorization + strlen(SCHEME);

    /* Every token is compared, so that the time that this takes does not tell which one has matched. */
    bool is_valid = false;
    for (char **token = server->tokens; *token; token++)
        if (secret_equal(given, *token))
            is_valid = true;
    return is_valid;
}

/* Judges a request by its headers. Either refuses it at once, or lets its body come. Returns false if the connection
 * should be closed. */
static bool admit_or_refuse(HttpServer *server, HttpRequest *request, const HttpRoute *route, const char *method,
                            Peer *peer)
{
    if (!route->path)
        return http_request_refuse(request, MHD_HTTP_NOT_FOUND, "nothing is served at this path; RPC is POST /rpc");
    if (route->needs_token && !has_valid_token(server, request))
        return http_request_refuse(request, MHD_HTTP_UNAUTHORIZED,
                                   "the token is missing or wrong; send Authorization: Bearer TOKEN");
    if (strcmp(route->method, method) != 0)
        return http_request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path does not take that method");

    const char *content_length = http_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    size_t max_bytes = http_request_max_body_bytes(request);
    if (g_ascii_strtoull(content_length, NULL, 10) > max_bytes) {
        g_autofree char *message =
            g_strdup_printf("the request is over the limit of %zu MiB", max_bytes / BYTES_PER_MIB);
        return http_request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, message);
    }

    /* A client that has shown a token may take its time, and its answer may be long in coming. */
    if (route->needs_token)
        g_queue_remove(&server->unproven_peers, peer);
    return true;
}

/* libmicrohttpd's callback for a request. It is called when the headers have arrived, then for each piece of the body,
 * then at the body's end, and once more if the connection is resumed with a late answer. `*request_context` holds the
 * HttpRequest between those calls. Returning MHD_NO closes the connection. */
static enum MHD_Result advance_request(void *context, struct MHD_Connection *connection, const char *path,
                                       const char *method, const char *version, const char *piece, size_t *piece_size,
                                       void **request_context)
{
    HttpServer *server = context;
    HttpRequest *request = *request_context;

    bool stays_open;
    if (!request) {
        const HttpRoute *route = find_route(server, path);
        request = http_request_new(connection, route, path);
        *request_context = request;
        stays_open = admit_or_refuse(server, request, route, method, find_peer(connection));
    } else if (*piece_size > 0) {
        stays_open = http_request_append_body(request, piece, *piece_size);
        *piece_size = 0; /* tells the library that none of the piece is left over */
    } else {
        stays_open = http_request_serve(request, server->context);
    }

    return stays_open ? MHD_YES : MHD_NO;
}

/* libmicrohttpd's callback for a request that is over, because it was answered or its client has gone. */
static void end_request(void *context, struct MHD_Connection *connection, void **request_context,
                        enum MHD_RequestTerminationCode reason)
{
    HttpServer *server = context;
    HttpRequest *request = *request_context;
    if (!request)
        return;

    /* The connection may stay open for another request, which must show its token again. */
    mark_unproven(server, find_peer(connection));
    http_request_free(request);
}

/* Sets `*text` to the newly allocated content of the file at `path`. Does nothing if `path` is NULL. */
static bool read_pem_file(const char *path, char **text, GError **error)
{
    if (!path)
        return true;

    g_autoptr(GError) file_error = NULL;
    if (!g_file_get_contents(path, text, NULL, &file_error))
        return fail(error, ERROR_CONFIG, "%s", file_error->message);
    return true;
}

/* Starts libmicrohttpd on the listening socket `fd`, with TLS if the server has a key. */
static bool start_daemon(HttpServer *server, int fd, GError **error)
{
    struct MHD_OptionItem no_options[] = {{.option = MHD_OPTION_END}};
    struct MHD_OptionItem tls_options[] = {
        {.option = MHD_OPTION_HTTPS_MEM_CERT, .ptr_value = server->certificate},
        {.option = MHD_OPTION_HTTPS_MEM_KEY, .ptr_value = server->key},
        {.option = MHD_OPTION_HTTPS_PRIORITIES, .ptr_value = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {.option = MHD_OPTION_END},
    };

    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME;
    struct MHD_OptionItem *further_options = no_options;
    if (server->key) {
        flags |= MHD_USE_TLS;
        further_options = tls_options;
    }

    /* The port is 0 because the socket is given, and no callback filters clients by their address. */
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, advance_request, server,
                                      MHD_OPTION_LISTEN_SOCKET, fd,
                                      MHD_OPTION_NOTIFY_COMPLETED, end_request, server,
                                      MHD_OPTION_NOTIFY_CONNECTION, track_connection, server,
                                      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
                                      MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                                      MHD_OPTION_ARRAY, further_options,
                                      MHD_OPTION_END);
    /* clang-format on */
    if (server->daemon)
        return true;

    /* The library does not say why it has failed. With TLS, the files are by far the likeliest cause. */
    if (server->key)
        return fail(error, ERROR_CONFIG,
                    "the TLS certificate and key must be a matching pair, in PEM, with no passphrase");
    return fail(error, ERROR_PERMANENT, "cannot start the HTTP server");
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)

HttpServer *http_server_new(int fd, const HttpService *service, GError **error)
{
    g_autoptr(HttpServer) server = g_new(HttpServer, 1);
    *server = (HttpServer){
        .routes = service->routes,
        .context = service->context,
        .tokens = secret_split(service->tokens),
    };

    if (!read_pem_file(service->certificate, &server->certificate, error))
        return NULL;
    if (!read_pem_file(service->key, &server->key, error))
        return NULL;
    if (!start_daemon(server, fd, error))
        return NULL;
    return g_steal_pointer(&server);
}

void http_server_free(HttpServer *server)
{
    /* One last turn sends the answers that were given since the turn before. It also wakes their connections, and
     * libmicrohttpd must not be stopped while any is suspended. */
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

/* Whether libmicrohttpd has more to do right now. Its sockets are edge-triggered, so no poll would announce such work,
 * and it says so by asking for a timeout of zero. */
static bool has_pending_work(const HttpServer *server)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
        return false;
    return timeout_ms == 0;
}

void http_server_serve(HttpServer *server)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        if (MHD_run(server->daemon) != MHD_YES)
            break;
        if (!has_pending_work(server))
            break;
    }

    hang_up_on_unproven_peers(server);
}

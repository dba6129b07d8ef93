/* The coordinator's HTTP listener, which serves RPC, the console, metrics and incoming webhooks.
 *
 * It is built on libmicrohttpd, and has no thread of its own: the caller's poll loop drives it. Before it takes in a
 * request's body, it checks the path, the token, the method and the size. It then hands the whole request to its
 * route's handler, which answers through request.h. A client that is slow to make its request is hung up on. */
#pragma once

#include "coordinator/http/request.h"

typedef struct HttpServer HttpServer;

typedef struct {
    const HttpRoute *routes; /* tried in order; ends with an empty row */
    void *context;           /* for the routes' handlers */
    const char *tokens;      /* any of which admits a client, as secret_split() takes them */

    /* The paths of two PEM files for TLS, or both NULL for plain HTTP. */
    const char *certificate;
    const char *key;
} HttpService;

/* Begins to serve on the listening socket `fd`, which is taken over. Borrows the routes and their context. Fails with a
 * config error if the certificate or the key cannot be read or used. */
HttpServer *http_server_new(int fd, const HttpService *service, GError **error);

/* Sends what it can of the last answers, and closes every connection. Every request must have been answered. */
void http_server_free(HttpServer *server);

/* A descriptor that is readable when http_server_serve() has work. */
int http_server_fd(const HttpServer *server);

/* Does all that can be done without waiting, and calls the routes' handlers. Timeouts are enforced here too, so call it
 * now and then even if the descriptor is not readable. */
void http_server_serve(HttpServer *server);

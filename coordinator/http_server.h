/* The coordinator's HTTP listener (libmicrohttpd), run from the caller's poll loop.
 *
 * It checks the token, the method and the size before it takes in a body, and hands each whole
 * request to its route. */
#pragma once

#include "common/error.h"

typedef struct HttpServer HttpServer;
typedef struct HttpRequest HttpRequest;

typedef struct {
    const char *method;
    const char *path;
    bool needs_token;
    /* Must see to it that the request is answered, now or later. */
    void (*handle)(void *context, HttpRequest *request, const GString *body);
} HttpRoute;

/* Takes over the listening `fd`, and borrows the rest. `routes` ends with an empty row. */
HttpServer *http_server_new(int fd, const char *token, const HttpRoute *routes, void *context, GError **error);

/* Every request must have been answered. */
void http_server_free(HttpServer *server);

/* Readable when http_server_serve() has work. That must also be called now and then for timeouts. */
int http_server_fd(const HttpServer *server);
void http_server_serve(HttpServer *server);

/* Copies `body`, which is JSON, or NULL for none. `request` must not be used afterwards. */
void http_request_answer(HttpRequest *request, unsigned status, const json_t *body);

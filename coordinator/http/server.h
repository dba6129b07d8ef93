/* The coordinator's HTTP listener (libmicrohttpd), run from the caller's poll loop.
 *
 * It checks the token, the method and the size before it takes in a body, and hands each whole
 * request to its route. A client that is slow to make its request is hung up on. */
#pragma once

#include "common/base/error.h"

typedef struct HttpServer HttpServer;
typedef struct HttpRequest HttpRequest;

typedef struct {
    const char *name, *value;
} HttpHeader;

typedef struct {
    const char *method;
    const char *path;
    bool needs_token;
    bool is_prefix; /* it takes every path that begins so */
    /* Must see to it that the request is answered, now or later. */
    void (*handle)(void *context, HttpRequest *request, const GString *body);
    const HttpHeader *headers; /* for each of its answers; NULL, or ends with an empty row */
} HttpRoute;

typedef struct {
    const HttpRoute *routes; /* ends with an empty row */
    void *context;
    const char *tokens;            /* any of which admits a client; see secret_split() */
    const char *certificate, *key; /* the paths of PEM files, or NULL for plain HTTP */
} HttpService;

/* Takes over the listening `fd`, and borrows the routes and their context. */
HttpServer *http_server_new(int fd, const HttpService *service, GError **error);

/* Every request must have been answered. */
void http_server_free(HttpServer *server);

/* Readable when http_server_serve() has work. That must also be called now and then for timeouts. */
int http_server_fd(const HttpServer *server);
void http_server_serve(HttpServer *server);

/* Copies `body`, which is JSON, or NULL for none. `request` must not be used afterwards. */
void http_request_answer(HttpRequest *request, unsigned status, const json_t *body);
void http_request_answer_text(HttpRequest *request, unsigned status, const char *type, const char *body);

/* Answers with lines that are yet to come. If the client leaves before the last, `on_leave` is called, and the request
 * must not be used afterwards. That shows only when something is written. */
void http_request_begin_stream(HttpRequest *request, void (*on_leave)(void *context), void *context);

/* Returns how many bytes the client has yet to take. */
size_t http_request_write(HttpRequest *request, const char *text, bool is_last);

/* Empty if it has none. */
const char *http_request_header(const HttpRequest *request, const char *name);
/* What follows its route's path. */
const char *http_request_rest_of_path(const HttpRequest *request);

/* One HTTP request to a coordinator, and the ways to answer it.
 *
 * The server (server.h) hands each whole request to the handler of its route. The handler may answer at once. It may
 * also keep the request and answer later, as when a worker has reported, and the connection then sleeps until that
 * happens. An answer is either one body, or a stream of lines that are written as they come.
 *
 * The server owns the request, and frees it when the answer has been sent or the client has gone. */
#pragma once

#include "common/base/error.h"

typedef struct HttpRequest HttpRequest;

typedef struct {
    const char *name;
    const char *value;
} HttpHeader;

/* Which handler serves a path. */
typedef struct {
    const char *method;
    const char *path;
    bool needs_token;
    bool is_prefix; /* the route serves every path that begins with `path` */

    /* Must see to it that the request is answered, now or later. `context` is the HttpService's. */
    void (*handle)(void *context, HttpRequest *request, const GString *body);

    const HttpHeader *headers; /* added to each of the route's answers; NULL, or ends with an empty row */
} HttpRoute;

/* The value of one of the request's headers, borrowed; or "" if it has none of that name. */
const char *http_request_header(const HttpRequest *request, const char *name);

/* What follows the route's own `path` in the path of the request. Borrowed. */
const char *http_request_rest_of_path(const HttpRequest *request);

/* Answers with `body` as JSON, or with NULL an empty body. `request` must not be used afterwards. */
void http_request_answer(HttpRequest *request, unsigned status, const json_t *body);

/* Answers with a copy of `body`. `content_type` is not copied, and should be a constant. `request` must not be used
 * afterwards. */
void http_request_answer_text(HttpRequest *request, unsigned status, const char *content_type, const char *body);

/* Answers with status 200, and JSON lines that are yet to come through http_request_write(). If the client leaves
 * before the last line, `on_leave` is called, and the request must not be used afterwards. A client's leaving is
 * noticed only when something is written. */
void http_request_begin_stream(HttpRequest *request, void (*on_leave)(void *context), void *context);

/* Queues `text` on a stream, and never waits. Returns how many bytes the client has yet to take, by which the caller
 * can slow down. After the text that `is_last`, `request` must not be used. */
size_t http_request_write(HttpRequest *request, const char *text, bool is_last);

/* The remaining functions are for the server alone. */

struct MHD_Connection;

/* Begins a request whose headers have arrived. Borrows all three arguments. */
HttpRequest *http_request_new(struct MHD_Connection *connection, const HttpRoute *route, const char *path);

/* Frees the request. If it has a stream that has not been ended, first calls that stream's `on_leave`. */
void http_request_free(HttpRequest *request);

/* The most bytes that the request's body may have. A route that asks for no token allows fewer. */
size_t http_request_max_body_bytes(const HttpRequest *request);

/* Adds the next piece to the request's body. Returns false if the body is now too large or has taken too long, and the
 * connection should be closed. */
bool http_request_append_body(HttpRequest *request, const char *piece, size_t size);

/* Once the body is whole, calls the route's handler with `context`, unless the request has been answered already. Then
 * sends the answer if there is one, and otherwise puts the connection to sleep until there is. Returns false if the
 * connection should be closed. */
bool http_request_serve(HttpRequest *request, void *context);

/* Answers at once with an error, {error: {message}}, without reading the body. Returns false if the connection should
 * be closed. */
bool http_request_refuse(HttpRequest *request, unsigned status, const char *message);

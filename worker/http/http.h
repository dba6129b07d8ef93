/* HTTP requests (libcurl), with deadlines, and errors in classes.
 *
 * Redirects are followed here and not by libcurl, which would send a header such as X-Api-Key on to
 * another origin. No address outside the origin that the caller names is ever requested. */
#pragma once

#include "worker/http/url.h"

typedef struct Http Http;

typedef struct {
    const char *method; /* NULL for GET */
    const char *url;
    const json_t *headers; /* an object, or NULL */
    const json_t *query;   /* parameters to add to the address and to every redirect, unless they are there */
    const char *body, *content_type;
} HttpCall;

/* Gets the body of a 2xx response, piece by piece, and returns false to have no more. */
typedef bool (*HttpSink)(void *context, const char *data, size_t size);

/* With a `silence_s` of 0, only `timeout_ms` limits a request. */
Http *http_new(int64_t timeout_ms, int silence_s);
void http_free(Http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Succeeds for a response of any status that arrived whole, or that was not wanted whole. `origin` is any
 * address in it. `sink` may be NULL. */
bool http_send(Http *http, const char *origin, const HttpCall *call, HttpSink sink, void *context, GError **error);

/* Of the last response. A header that came more than once is joined with commas; NULL if it is absent. */
long http_status(const Http *http);
char *http_header(const Http *http, const char *name);

/* Whether any of its request was sent. */
bool http_was_sent(const Http *http);

/* Its first few kilobytes. */
const GString *http_beginning(const Http *http);

/* The address in its Link header with that relation, or NULL. Newly allocated. */
char *http_link(const Http *http, const char *relation);

/* An address that it gave, made whole; or NULL if it is malformed. Newly allocated. */
char *http_resolve(const Http *http, const char *url);

/* The last request, as "GET URL". Newly allocated. */
char *http_describe(const Http *http);

/* Adds that to an error and, if it `quotes`, how the answer began, where that may be the explanation. */
void http_explain(const Http *http, bool quotes, GError **error);

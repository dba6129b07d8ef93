/* GET requests to one connection (libcurl), with its credentials, deadlines, and errors in classes.
 *
 * Redirects are followed here and not by libcurl, which would send a header such as X-Api-Key on to
 * another origin. No address outside the connection's own origin is ever requested. */
#pragma once

#include "common/error.h"

typedef struct Http Http;

/* Gets the body of a 2xx response, piece by piece. */
typedef bool (*HttpSink)(void *context, const char *data, size_t size, GError **error);

/* As ConnectorSpec.check_connection. */
bool http_check_connection(const json_t *connection, json_t *secrets, GError **error);

/* Fails, naming `setting`, unless the object `headers` could be sent as it is. */
bool http_check_headers(const json_t *headers, const char *setting, GError **error);

/* Borrows the connection's settings. */
Http *http_new(const json_t *connection);
void http_free(Http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Succeeds only for a 2xx response that arrived whole. `url` may be relative to the last one.
 * `headers`, an object, and `sink` may be NULL. A 429 is waited out, a few times. */
bool http_get(Http *http, const char *url, const json_t *headers, HttpSink sink, void *context, GError **error);

/* Of the last response. A header that came more than once is joined with commas; NULL if it is absent. */
long http_status(const Http *http);
char *http_header(const Http *http, const char *name);

/* The address in its Link header with that relation, or NULL. Newly allocated. */
char *http_link(const Http *http, const char *relation);

/* Adds the last request to an error, and how its answer began, where that may be the explanation. */
void http_explain(const Http *http, GError **error);

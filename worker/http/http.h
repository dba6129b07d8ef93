/* An HTTP client that sends one request at a time, and keeps the last response for its caller to look at.
 *
 * It knows nothing of credentials, rates or what a status means; api.h adds those. It does see to it that credentials
 * go only where they belong. The caller names an origin, which is a scheme, a host and a port, and no address outside
 * that origin is ever requested. For that reason redirects are followed here and not by libcurl, which would send a
 * header such as X-Api-Key on to another origin. */
#pragma once

#include "worker/http/url.h"

typedef struct Http Http;

/* One request. Every member is borrowed. */
typedef struct {
    const char *method;       /* NULL for GET */
    const char *url;          /* whole, or relative to the address of the last request */
    const json_t *headers;    /* an object of strings, or NULL */
    const json_t *query;      /* parameters to add to the address and to every redirect that lacks them, or NULL */
    const char *body;         /* NULL for none. A GET is sent without its body */
    const char *content_type; /* of the body, unless `headers` names one */

    /* The request changes something, so its response must come from the resource that it was sent to. A redirect is
     * followed only if it says that this resource has moved. Any other is itself the response. */
    bool is_write;

    /* libcurl sends a request again by itself if a connection that it has reused closes with no answer. This forbids
     * that, for a request which would take effect twice. */
    bool is_unrepeatable;
} HttpCall;

/* Takes the next piece of a 2xx response's body. Returns false if it wants no more, which is not an error. */
typedef bool (*HttpSink)(void *context, const char *data, size_t size);

/* Each request may take `timeout_ms` in all, and its server may send nothing for `silence_s`. With a `silence_s` of 0,
 * only `timeout_ms` limits a request. */
Http *http_new(int64_t timeout_ms, int silence_s);
void http_free(Http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Has every request use `tls`, which is a parsed setting as tls.h describes it, or NULL. */
void http_use_tls(Http *http, const json_t *tls);

/* Sends `call`, follows its redirects, and passes the body of a 2xx response to `sink`, which may be NULL. `origin` is
 * any address within the origin that the requests must stay in.
 *
 * Succeeds for a response of any status, if it arrived whole or its rest was not wanted. Fails as transfer_fail() says
 * if none did, and permanently for an address that is malformed or outside the origin, or after five redirects. */
bool http_send(Http *http, const char *origin, const HttpCall *call, HttpSink sink, void *context, GError **error);

/* Whether any of the last request left this machine. If none did, the server cannot have acted on it. */
bool http_was_sent(const Http *http);

/* Whether the last response is a redirect to what looks like a page for logging in. */
bool http_leads_to_login(const Http *http);

/* The status of the last response, or 0 if there was none. */
long http_status(const Http *http);

/* Whether the status of the last response is one of 200 to 299. */
bool http_is_success(const Http *http);

/* A header of the last response, newly allocated, or NULL if it is absent. The values of a header that came more than
 * once are joined with commas. */
char *http_header(const Http *http, const char *name);

/* The wait that the last response's Retry-After header asks for, or -1 if it has none that can be understood. */
int64_t http_retry_after_ms(const Http *http);

/* The first 32 KiB or so of the last response's body, whatever its status. Borrowed until the next request. */
const GString *http_body_start(const Http *http);

/* The address that the last response's Link header gives for `relation`, such as "next", or NULL. Newly allocated. */
char *http_link(const Http *http, const char *relation);

/* Makes `url` whole, taking it as relative to the address of the last request, and drops any fragment, user and
 * password. Returns the address newly allocated, or NULL if it is malformed. */
char *http_resolve(const Http *http, const char *url);

/* The last request, as "GET URL". Newly allocated. */
char *http_describe(const Http *http);

/* Puts the last request in front of the message of an error that is already set. With `quotes_body`, also appends how
 * the response began, unless the error is about a row or a setting, which the body would not explain. An error
 * that quotes a body always has a summary. */
void http_add_error_context(const Http *http, bool quotes_body, GError **error);

/* The value of an Authorization header for HTTP's basic scheme, newly allocated. `password` may be NULL. The encoded
 * pair is registered for redaction. */
char *http_basic_authorization(const char *user, const char *password);

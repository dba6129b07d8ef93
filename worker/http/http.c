#include "worker/http/http.h"

#include "common/base/json.h"
#include "common/base/redact.h"
#include "worker/http/link_header.h"
#include "worker/http/retry_after.h"
#include "worker/http/tls.h"
#include "worker/http/transfer.h"

enum {
    MAX_REDIRECTS = 5,
    /* How much of a body an error message quotes. */
    QUOTED_CHARACTERS = 160,
    /* How much of a body is kept: enough that a secret which begins in the quoted part is whole, and so is redacted. */
    KEPT_BYTES = 32 * 1024,
};

struct Http {
    CURL *curl;
    CurlReceiver receiver;
    char error_buffer[CURL_ERROR_SIZE];

    /* The last request. */
    const char *method; /* a string that is never freed */
    GUri *address;      /* NULL before the first request */
    bool follows_redirect;
    bool is_unrepeatable;
    int send_count; /* how often libcurl has set out to send it */

    /* The response to the last request. */
    HttpSink sink; /* NULL if the caller does not want the body */
    void *sink_context;
    GString *body_start;
    bool is_rest_unwanted; /* we ended the transfer ourselves, so libcurl's failure is no error */
};

/* Keeps the start of every response's body, and passes the body of a 2xx response on to the caller's sink. Returns
 * false to end the transfer. */
static bool receive_body(void *context, const char *data, size_t size)
{
    Http *http = context;
    bool has_room = http->body_start->len < KEPT_BYTES;
    if (has_room)
        g_string_append_len(http->body_start, data, (gssize)MIN(size, KEPT_BYTES));

    /* A body that nobody reads may have no end, so it is taken only until its start has been kept. */
    bool wants_more = has_room;
    if (http->sink && http_is_success(http))
        wants_more = http->sink(http->sink_context, data, size);

    http->is_rest_unwanted = !wants_more;
    return wants_more;
}

/* libcurl calls this each time that it has a connection, and is about to send the request. */
static int allow_sending(void *context, char *server_ip, char *local_ip, int server_port, int local_port)
{
    Http *http = context;
    http->send_count++;
    if (http->is_unrepeatable && http->send_count > 1)
        return CURL_PREREQFUNC_ABORT;
    return CURL_PREREQFUNC_OK;
}

Http *http_new(int64_t timeout_ms, int silence_s)
{
    Http *http = g_new0(Http, 1);
    http->body_start = g_string_new(NULL);
    http->receiver = (CurlReceiver){.receive = receive_body, .context = http};

    http->curl = transfer_open(silence_s, http->error_buffer);
    curl_setup_set_receiver(http->curl, &http->receiver);
    curl_easy_setopt(http->curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(http->curl, CURLOPT_PREREQFUNCTION, allow_sending);
    curl_easy_setopt(http->curl, CURLOPT_PREREQDATA, http);

    /* An empty list asks for every kind of compression that libcurl can undo. */
    curl_easy_setopt(http->curl, CURLOPT_ACCEPT_ENCODING, "");
    return http;
}

void http_free(Http *http)
{
    curl_easy_cleanup(http->curl);
    g_clear_pointer(&http->address, g_uri_unref);
    g_string_free(http->body_start, true);
    g_free(http);
}

void http_use_tls(Http *http, const json_t *tls)
{
    tls_apply(tls, http->curl);
}

char *http_resolve(const Http *http, const char *url)
{
    /* Servers send links with bare spaces and letters outside ASCII, as a browser would take them. Those are escaped,
     * while the characters that give an address its structure are left alone. */
    g_autofree char *escaped = g_uri_escape_string(url, "!#$%&'()*+,/:;=?@[]", false);

    g_autoptr(GUri) whole = g_uri_parse_relative(http->address, escaped, URI_FLAGS, NULL);
    if (!whole)
        return NULL;
    return g_uri_to_string_partial(whole, G_URI_HIDE_FRAGMENT | G_URI_HIDE_USERINFO);
}

/* Returns `url`, newly allocated, with each parameter of `query` that it does not have yet. `query` may be NULL. */
static char *add_missing_parameters(const char *url, const json_t *query)
{
    if (json_object_size(query) == 0)
        return g_strdup(url);

    json_auto_t *present = url_parse_query(url);
    GString *whole = g_string_new(url);
    json_each_member (name, value, query) {
        if (json_get(present, name))
            continue;
        char separator = strchr(whole->str, '?') ? '&' : '?';
        url_append_parameter(whole, separator, name, json_string_value(value));
    }
    return g_string_free(whole, false);
}

/* Makes `url`, with the parameters of `query`, the address of the next request. Fails if it is malformed or lies
 * outside the origin of `origin_url`, and then leaves the last request's address in place for the error's context. */
static bool set_address(Http *http, const char *origin_url, const char *url, const json_t *query, GError **error)
{
    g_autofree char *resolved = http_resolve(http, url);
    if (!resolved)
        return fail(error, ERROR_PERMANENT, "it leads on to an address that is malformed");

    g_autofree char *with_query = add_missing_parameters(resolved, query);
    g_autoptr(GUri) address = g_uri_parse(with_query, URI_FLAGS, NULL);
    if (!url_is_within_origin(address, origin_url)) {
        /* The foreign address may hold secrets that we have never seen. So the message leaves its query out, and
         * whatever looks like a token in its path is redacted. */
        redact_add_path_tokens(resolved);
        int length_before_query = (int)strcspn(resolved, "?");
        return fail(error, ERROR_PERMANENT,
                    "it leads on to %.*s, another origin, where the credentials must not go. "
                    "If that is the API's true address, make it the connection's url",
                    length_before_query, resolved);
    }

    g_clear_pointer(&http->address, g_uri_unref);
    http->address = g_steal_pointer(&address);
    return true;
}

/* Appends a header to `list`, unless `call` has a header of that name in any case of letters. Returns the list. */
static struct curl_slist *add_default_header(struct curl_slist *list, const HttpCall *call, const char *name,
                                             const char *value)
{
    json_each_member (given_name, given_value, call->headers)
        if (g_ascii_strcasecmp(given_name, name) == 0)
            return list;

    return curl_setup_add_header(list, name, value);
}

/* Returns a new list of the call's own headers, followed by the defaults that it does not override. */
static struct curl_slist *list_headers(const HttpCall *call, bool sends_body)
{
    struct curl_slist *list = NULL;
    json_each_member (name, value, call->headers)
        list = curl_setup_add_header(list, name, json_string_value(value));

    list = add_default_header(list, call, "accept", "application/json");

    /* The empty value keeps libcurl from adding "Expect: 100-continue", and then waiting before it sends the body. */
    list = add_default_header(list, call, "expect", "");

    if (sends_body && call->content_type)
        list = add_default_header(list, call, "content-type", call->content_type);
    return list;
}

/* Sends the headers and the body of `call` to `http->address` by `http->method`, and follows no redirect. */
static bool send_once(Http *http, const HttpCall *call, GError **error)
{
    bool is_get = strcmp(http->method, "GET") == 0;
    g_autofree char *url = g_uri_to_string(http->address);
    CurlRequest request = {
        .method = http->method,
        .url = url,
        .headers = list_headers(call, !is_get && call->body),
    };

    /* Every method but GET is sent with a body, if only an empty one, so that it has a Content-Length. */
    if (!is_get)
        request.body = call->body ?: "";

    g_string_truncate(http->body_start, 0);
    http->is_rest_unwanted = false;
    http->is_unrepeatable = call->is_unrepeatable;
    http->send_count = 0;
    CURLcode code = curl_setup_perform(http->curl, &request);
    if (http->is_unrepeatable && http->send_count > 1)
        return fail(error, ERROR_TRANSIENT, "the server closed the connection without an answer");
    if (code != CURLE_OK && !http->is_rest_unwanted)
        return transfer_fail(code, http->error_buffer, error);
    return true;
}

/* The address to which the last response redirects, newly allocated, or NULL if it is not a redirect. */
static char *find_redirect(const Http *http)
{
    if (http_status(http) / 100 != 3)
        return NULL;
    return http_header(http, "Location");
}

bool http_leads_to_login(const Http *http)
{
    g_autofree char *location = find_redirect(http);
    if (!location)
        return false;

    const char *login = "^[^?]*(^|[/._-])(log[-_]?[io]n|sign[-_]?[io]n|sso|saml2?|auth(orize|enticate)?|sessions?/new)"
                        "([/.;?]|$)";
    return g_regex_match_simple(login, location, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Whether the last response, which redirects to `location`, says that the resource has moved there. Otherwise it leads
 * to some other page, such as a form to log in or a report on the request. */
static bool has_moved(const Http *http, const char *location)
{
    enum { TEMPORARY_REDIRECT = 307, PERMANENT_REDIRECT = 308 };

    long status = http_status(http);
    if (status == HTTP_STATUS_SEE_OTHER)
        return false;

    /* A resource that has moved mostly keeps its name, as from /v1/items to /v2/items/. */
    g_autofree char *new_url = http_resolve(http, location);
    g_autofree char *old_url = g_uri_to_string(http->address);
    g_autofree char *new_name = url_last_segment(new_url ?: "");
    g_autofree char *old_name = url_last_segment(old_url);
    if (strcmp(new_name, old_name) == 0)
        return true;

    bool asks_for_same_request = status == TEMPORARY_REDIRECT || status == PERMANENT_REDIRECT;
    return asks_for_same_request && !http_leads_to_login(http);
}

bool http_send(Http *http, const char *origin, const HttpCall *call, HttpSink sink, void *context, GError **error)
{
    http->sink = sink;
    http->sink_context = context;
    http->follows_redirect = false;
    http->send_count = 0;

    /* The method is interned because http_describe() may be called after the caller has freed `call`. */
    http->method = "GET";
    if (call->method)
        http->method = g_intern_string(call->method);

    g_autofree char *url = g_strdup(call->url);
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        if (!set_address(http, origin, url, call->query, error))
            return false;
        if (!send_once(http, call, error))
            return false;

        g_free(url);
        url = find_redirect(http);
        if (!url || (call->is_write && !has_moved(http, url)))
            return true;

        /* Only "303 See Other" asks for a GET. After any other redirect, the method and the body are sent again. */
        http->follows_redirect = true;
        if (http_status(http) == HTTP_STATUS_SEE_OTHER)
            http->method = "GET";
    }
    return fail(error, ERROR_PERMANENT, "more than %d redirects", MAX_REDIRECTS);
}

bool http_was_sent(const Http *http)
{
    /* A redirect shows that the request arrived, even if the address that it names could not be reached. */
    return http->follows_redirect || http->send_count > 0;
}

long http_status(const Http *http)
{
    return curl_setup_status(http->curl);
}

bool http_is_success(const Http *http)
{
    return curl_setup_is_success(http_status(http));
}

const GString *http_body_start(const Http *http)
{
    return http->body_start;
}

/* The value of the last response's header `name` where it occurs for time number `index`, from 0; or NULL. Borrowed. */
static const char *find_header_value(const Http *http, const char *name, size_t index)
{
    enum { LAST_REQUEST = -1 };

    struct curl_header *header;
    if (curl_easy_header(http->curl, name, index, CURLH_HEADER, LAST_REQUEST, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

char *http_header(const Http *http, const char *name)
{
    const char *first = find_header_value(http, name, 0);
    if (!first)
        return NULL;

    GString *joined = g_string_new(first);
    for (size_t index = 1;; index++) {
        const char *further = find_header_value(http, name, index);
        if (!further)
            return g_string_free(joined, false);
        g_string_append_printf(joined, ", %s", further);
    }
}

char *http_link(const Http *http, const char *relation)
{
    g_autofree char *header = http_header(http, "Link");
    if (!header)
        return NULL;
    return link_header_find(header, relation);
}

int64_t http_retry_after_ms(const Http *http)
{
    g_autofree char *retry_after = http_header(http, "Retry-After");
    if (!retry_after)
        return -1;

    g_autofree char *server_date = http_header(http, "Date");
    return retry_after_parse_ms(retry_after, server_date);
}

char *http_describe(const Http *http)
{
    g_autofree char *url = g_uri_to_string(http->address);
    return g_strconcat(http->method, " ", url, NULL);
}

/* The start of the last response's body as one short line, newly allocated. Secrets are redacted before the line is
 * cut, since half a secret would no longer be recognised. */
static char *quote_body_start(const Http *http)
{
    g_autofree char *redacted = redact_to_utf8(http->body_start->str);
    g_auto(GStrv) words = g_regex_split_simple("[[:space:][:cntrl:]]+", redacted, 0, 0);
    g_autofree char *line = g_strjoinv(" ", words);

    long length = MIN(g_utf8_strlen(line, -1), QUOTED_CHARACTERS);
    char *quoted = g_utf8_substring(line, 0, length);
    return g_strstrip(quoted);
}

void http_add_error_context(const Http *http, bool quotes_body, GError **error)
{
    if (!http->address || !error)
        return;

    g_autofree char *request = http_describe(http);
    error_add_context(error, "%s", request);

    if (!quotes_body || http->body_start->len == 0)
        return;
    if (error_is(*error, ERROR_DATA) || error_setting(*error))
        return;

    /* A body of any status may have rows in it, which must not reach a webhook. */
    if (!error_summary(*error))
        error_set_summary(error, "an API's answer could not be read");

    g_autofree char *quoted = quote_body_start(http);
    g_autofree char *old_message = (*error)->message;
    (*error)->message = g_strdup_printf("%s. It began: %s", old_message, quoted);
}

char *http_basic_authorization(const char *user, const char *password)
{
    if (!password)
        password = "";

    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const uint8_t *)pair, strlen(pair));
    redact_add(encoded);
    return g_strconcat("Basic ", encoded, NULL);
}

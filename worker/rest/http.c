#include "worker/rest/http.h"

#include <curl/curl.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/redact.h"

enum {
    CONNECT_TIMEOUT_MS = 10 * 1000,
    SILENCE_TIMEOUT_S = 60,
    MAX_REDIRECTS = 5,
    MAX_THROTTLES = 5,
    MAX_THROTTLE_S = 15 * 60,
    KEPT_BYTES = 8192, /* enough that a secret in the quoted part is whole, and so is redacted */
    QUOTED_CHARACTERS = 160,
};

static const GUriFlags URI_FLAGS = G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_SCHEME_NORMALIZE;

struct Http {
    CURL *curl;
    const json_t *connection;
    GUri *origin;
    GUri *address; /* of the last request */
    GString *beginning;
    char problem[CURL_ERROR_SIZE];

    HttpSink sink;
    void *context;
    GError *sink_error;
};

bool http_check_headers(const json_t *headers, const char *setting, GError **error)
{
    json_each_member (name, value, headers)
        if (!g_regex_match_simple("^[-!#$%&'*+.^_`|~0-9A-Za-z]+\\z", name, 0, 0) ||
            strpbrk(json_string_value(value), "\r\n"))
            return fail_setting(error, setting, "has a line break or a bad name, which a header cannot hold");
    return true;
}

/* The connection's headers and credentials. `auth.header` may also be one {name, value}. */
static json_t *connection_headers(const json_t *connection)
{
    const json_t *auth = json_get(connection, "auth");
    json_t *given = json_get(auth, "header");
    json_t *headers = json_copy(json_get(connection, "headers")) ?: json_object();
    if (json_object_size(given) == 2 && json_get(given, "name") && json_get(given, "value"))
        json_object_set(headers, json_text(given, "name"), json_get(given, "value"));
    else
        json_object_update(headers, given);
    if (json_get(auth, "bearer"))
        json_object_set_new(headers, "Authorization", json_sprintf("Bearer %s", json_text(auth, "bearer")));
    return headers;
}

bool http_check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(json_text(connection, "url"), URI_FLAGS, NULL);
    if (!uri || !g_regex_match_simple("^https?$", g_uri_get_scheme(uri), 0, 0) || !*(g_uri_get_host(uri) ?: ""))
        return fail_setting(error, "url", "must begin with https:// or http:// and a host");
    if (g_uri_get_userinfo(uri))
        return fail_setting(error, "url", "must not hold a user or a password. Put credentials under auth");

    GUriParamsIter params;
    g_uri_params_iter_init(&params, g_uri_get_query(uri) ?: "", -1, "&", G_URI_PARAMS_PARSE_RELAXED);
    for (char *name, *value; g_uri_params_iter_next(&params, &name, &value, NULL); g_free(name), g_free(value))
        if (redact_name_is_sensitive(name))
            json_array_append_new(secrets, json_string(value));

    json_auto_t *headers = connection_headers(connection);
    return http_check_headers(json_get(connection, "headers"), "headers", error) &&
           http_check_headers(headers, "auth", error);
}

static size_t receive_body(const char *data, size_t one, size_t size, void *context)
{
    Http *http = context;
    bool has_room = http->beginning->len < KEPT_BYTES;
    if (has_room)
        g_string_append_len(http->beginning, data, (gssize)MIN(size, KEPT_BYTES));
    if (http_status(http) / 100 != 2 || !http->sink)
        return has_room ? size : 0; /* nobody wants the rest, and it may have no end */
    return http->sink(http->context, data, size, &http->sink_error) ? size : 0;
}

Http *http_new(const json_t *connection)
{
    Http *http = g_new(Http, 1);
    *http = (Http){
        .curl = curl_easy_init(),
        .connection = connection,
        .origin = g_uri_parse(json_text(connection, "url"), URI_FLAGS, NULL),
        .beginning = g_string_new(NULL),
    };
    http->address = g_uri_ref(http->origin);
    CURL *curl = http->curl;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)json_int(connection, "timeout"));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
    return http;
}

void http_free(Http *http)
{
    curl_easy_cleanup(http->curl);
    g_uri_unref(http->origin);
    g_uri_unref(http->address);
    g_string_free(http->beginning, true);
    g_free(http);
}

static bool move_to(Http *http, const char *url, GError **error)
{
    /* Servers send links with bare spaces and letters outside ASCII, as a browser would take them. */
    g_autofree char *escaped = g_uri_escape_string(url, "!#$%&'()*+,/:;=?@[]", false);
    g_autoptr(GUri) next = g_uri_parse_relative(http->address, escaped, URI_FLAGS, NULL);
    if (!next)
        return fail(error, ERROR_PERMANENT, "it leads on to an address that is malformed");
    const GUri *origin = http->origin;
    if (strcmp(g_uri_get_scheme(next), g_uri_get_scheme((GUri *)origin)) != 0 ||
        g_ascii_strcasecmp(g_uri_get_host(next) ?: "", g_uri_get_host((GUri *)origin)) != 0 ||
        g_uri_get_port(next) != g_uri_get_port((GUri *)origin)) {
        g_autofree char *other = g_uri_join(URI_FLAGS, g_uri_get_scheme(next), NULL, g_uri_get_host(next),
                                            g_uri_get_port(next), "", NULL, NULL);
        return fail(error, ERROR_PERMANENT,
                    "it leads on to %s, another origin, where the credentials must not go. "
                    "If that is the API's true address, make it the connection's url",
                    other);
    }
    g_uri_unref(http->address);
    http->address = g_steal_pointer(&next);
    return true;
}

static struct curl_slist *header_list(const Http *http, const json_t *extra)
{
    json_auto_t *headers = connection_headers(http->connection);
    json_object_update(headers, (json_t *)extra);
    struct curl_slist *list = NULL;
    bool has_accept = false;
    json_each_member (name, value, headers) {
        g_autofree char *line = g_strconcat(name, ": ", json_string_value(value), NULL);
        list = curl_slist_append(list, line);
        has_accept |= g_ascii_strcasecmp(name, "Accept") == 0;
    }
    return has_accept ? list : curl_slist_append(list, "Accept: application/json");
}

static bool perform(Http *http, const json_t *headers, GError **error)
{
    g_autofree char *url = g_uri_to_string(http->address);
    struct curl_slist *list = header_list(http, headers);
    curl_easy_setopt(http->curl, CURLOPT_URL, url);
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, list);
    g_string_truncate(http->beginning, 0);
    CURLcode code = curl_easy_perform(http->curl);
    curl_slist_free_all(list);

    if (http->sink_error) {
        g_propagate_error(error, g_steal_pointer(&http->sink_error));
        return false;
    }
    if (code == CURLE_OK || (code == CURLE_WRITE_ERROR && (http_status(http) / 100 != 2 || !http->sink)))
        return true;
    bool lasting = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT;
    return fail(error, lasting ? ERROR_PERMANENT : ERROR_TRANSIENT, "%s",
                *http->problem ? http->problem : curl_easy_strerror(code));
}

static bool wait_out_throttle(const Http *http, int throttles, GError **error)
{
    curl_off_t asked_s = 0; /* 0 if it is absent or unreadable, and below 0 for a date that has passed */
    curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &asked_s);
    if (asked_s > MAX_THROTTLE_S)
        return fail(error, ERROR_PERMANENT, "HTTP 429, with a wait of %ld s. Retry the run after that", (long)asked_s);
    if (throttles > MAX_THROTTLES)
        return fail(error, ERROR_TRANSIENT, "HTTP 429, %d times in a row", throttles);
    g_usleep((gulong)(MAX(asked_s, 0) * 1000 + clock_backoff_ms(throttles)) * 1000);
    return true;
}

static bool fail_status(long status, GError **error)
{
    if (status == 401 || status == 403)
        return fail(error, ERROR_AUTH, "HTTP %ld, so the credentials were refused. Check the connection's auth",
                    status);
    bool may_pass = status >= 500 || status == 408 || status == 425;
    return fail(error, may_pass ? ERROR_TRANSIENT : ERROR_PERMANENT, "HTTP %ld", status);
}

bool http_get(Http *http, const char *url, const json_t *headers, HttpSink sink, void *context, GError **error)
{
    http->sink = sink;
    http->context = context;
    if (!move_to(http, url, error))
        return false;
    for (int redirects = 0, throttles = 0; perform(http, headers, error);) {
        long status = http_status(http);
        g_autofree char *location = status / 100 == 3 ? http_header(http, "Location") : NULL;
        if (status / 100 == 2)
            return true;
        if (location && ++redirects > MAX_REDIRECTS)
            return fail(error, ERROR_PERMANENT, "more than %d redirects", MAX_REDIRECTS);
        bool goes_on = location        ? move_to(http, location, error)
                       : status == 429 ? wait_out_throttle(http, ++throttles, error)
                                       : fail_status(status, error);
        if (!goes_on)
            break;
    }
    return false;
}

long http_status(const Http *http)
{
    long status = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

char *http_header(const Http *http, const char *name)
{
    GString *joined = NULL;
    struct curl_header *header;
    for (size_t i = 0; curl_easy_header(http->curl, name, i, CURLH_HEADER, -1, &header) == CURLHE_OK; i++)
        joined = g_string_append(joined ? g_string_append(joined, ", ") : g_string_new(NULL), header->value);
    return joined ? g_string_free(joined, false) : NULL;
}

char *http_link(const Http *http, const char *relation)
{
    g_autofree char *header = http_header(http, "Link");
    if (!header)
        return NULL;
    g_autofree char *name = g_regex_escape_string(relation, -1);
    g_autofree char *pattern =
        g_strdup_printf("<([^>]*)>[^<]*?;\\s*rel\\s*=\\s*(?:\"(?:[^\"]*\\s)?)?%s(?:[\\s\",;]|$)", name);
    g_autoptr(GRegex) link = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(link, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

void http_explain(const Http *http, GError **error)
{
    g_autofree char *url = g_uri_to_string(http->address);
    error_add_context(error, "GET %s", url);
    if (!http->beginning->len || error_is(*error, ERROR_DATA) || error_setting(*error))
        return;
    g_autofree char *redacted = redact(http->beginning->str);
    g_autofree char *valid = g_utf8_make_valid(redacted, -1);
    g_auto(GStrv) words = g_regex_split_simple("[[:space:][:cntrl:]]+", valid, 0, 0);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autofree char *quoted = g_utf8_substring(line, 0, MIN(g_utf8_strlen(line, -1), QUOTED_CHARACTERS));
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strdup_printf("%s. It began: %s", message, g_strstrip(quoted));
}

#include "worker/http/http.h"

#include <curl/curl.h>

#include "common/json.h"
#include "common/redact.h"

enum {
    CONNECT_TIMEOUT_MS = 10 * 1000,
    MAX_REDIRECTS = 5,
    KEPT_BYTES = 32 * 1024, /* enough that a secret in the quoted part is whole, and so is redacted */
    QUOTED_CHARACTERS = 160,
};

static const GUriFlags URI_FLAGS = G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_SCHEME_NORMALIZE;

struct Http {
    CURL *curl;
    const char *method; /* of the last request */
    GUri *address;
    GString *beginning;
    char problem[CURL_ERROR_SIZE];

    HttpSink sink;
    void *context;
    bool is_redirected;
    bool declined; /* the rest of the body */
};

bool http_check_headers(const json_t *headers, const char *setting, GError **error)
{
    json_each_member (name, value, headers)
        if (!g_regex_match_simple("^[-!#$%&'*+.^_`|~0-9A-Za-z]+\\z", name, 0, 0) ||
            strpbrk(json_string_value(value), "\r\n"))
            return fail_setting(error, setting, "has a line break or a bad name, which a header cannot hold");
    return true;
}

static json_t *parse_query(const char *address)
{
    const char *query = address + strcspn(address, "?");
    json_t *parameters = json_object();
    GUriParamsIter params;
    g_uri_params_iter_init(&params, query + (*query == '?'), -1, "&", G_URI_PARAMS_PARSE_RELAXED);
    for (char *name, *value; g_uri_params_iter_next(&params, &name, &value, NULL); g_free(name), g_free(value))
        json_object_set_new(parameters, name, json_string(value));
    return parameters;
}

void http_collect_secrets(const char *address, json_t *secrets)
{
    json_auto_t *parameters = parse_query(address);
    json_each_member (name, value, parameters)
        if (redact_name_is_sensitive(name) && !strstr(json_string_value(value), "${"))
            json_array_append(secrets, value);
}

bool http_check_url(const char *url, const char *setting, json_t *secrets, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, URI_FLAGS, NULL);
    if (!uri || !g_regex_match_simple("^https?$", g_uri_get_scheme(uri), 0, 0) || !*(g_uri_get_host(uri) ?: ""))
        return fail_setting(error, setting, "must begin with https:// or http:// and a host");
    if (g_uri_get_userinfo(uri))
        return fail_setting(error, setting, "must not hold a user or a password. Put credentials under auth");
    http_collect_secrets(url, secrets);
    return true;
}

void http_append_parameter(GString *text, char separator, const char *name, const char *value)
{
    if (separator)
        g_string_append_c(text, separator);
    g_string_append_c(g_string_append_uri_escaped(text, name, NULL, false), '=');
    g_string_append_uri_escaped(text, value, NULL, false);
}

static size_t receive_body(const char *data, size_t one, size_t size, void *context)
{
    Http *http = context;
    bool has_room = http->beginning->len < KEPT_BYTES;
    if (has_room)
        g_string_append_len(http->beginning, data, (gssize)MIN(size, KEPT_BYTES));
    /* Where nobody wants the rest, it may also have no end. */
    http->declined = http_status(http) / 100 == 2 && http->sink ? !http->sink(http->context, data, size) : !has_room;
    return http->declined ? 0 : size;
}

Http *http_new(int64_t timeout_ms, int silence_s)
{
    Http *http = g_new(Http, 1);
    *http = (Http){.curl = curl_easy_init(), .beginning = g_string_new(NULL)};
    CURL *curl = http->curl;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)silence_s);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
    return http;
}

void http_free(Http *http)
{
    curl_easy_cleanup(http->curl);
    g_clear_pointer(&http->address, g_uri_unref);
    g_string_free(http->beginning, true);
    g_free(http);
}

char *http_resolve(const Http *http, const char *url)
{
    /* Servers send links with bare spaces and letters outside ASCII, as a browser would take them. */
    g_autofree char *escaped = g_uri_escape_string(url, "!#$%&'()*+,/:;=?@[]", false);
    g_autoptr(GUri) whole = g_uri_parse_relative(http->address, escaped, URI_FLAGS, NULL);
    return whole ? g_uri_to_string_partial(whole, G_URI_HIDE_FRAGMENT | G_URI_HIDE_USERINFO) : NULL;
}

static bool move_to(Http *http, const char *origin_url, const char *url, const json_t *query, GError **error)
{
    g_autofree char *resolved = http_resolve(http, url);
    if (!resolved)
        return fail(error, ERROR_PERMANENT, "it leads on to an address that is malformed");
    g_autoptr(GString) whole = g_string_new(resolved);
    json_auto_t *present = json_object_size(query) ? parse_query(resolved) : NULL;
    json_each_member (name, value, query)
        if (!json_get(present, name))
            http_append_parameter(whole, strchr(whole->str, '?') ? '&' : '?', name, json_string_value(value));

    g_autoptr(GUri) next = g_uri_parse(whole->str, URI_FLAGS, NULL);
    g_autoptr(GUri) origin = g_uri_parse(origin_url, URI_FLAGS, NULL);
    if (strcmp(g_uri_get_scheme(next), g_uri_get_scheme(origin)) != 0 ||
        g_ascii_strcasecmp(g_uri_get_host(next) ?: "", g_uri_get_host(origin)) != 0 ||
        g_uri_get_port(next) != g_uri_get_port(origin))
        return fail(error, ERROR_PERMANENT,
                    "it leads on to %.*s, another origin, where the credentials must not go. "
                    "If that is the API's true address, make it the connection's url",
                    (int)strcspn(resolved, "?"), resolved);
    g_clear_pointer(&http->address, g_uri_unref);
    http->address = g_steal_pointer(&next);
    return true;
}

static struct curl_slist *list_headers(const HttpCall *call, bool has_body)
{
    json_auto_t *defaults = json_pack("{ss ss ss*}", "accept", "application/json", "expect", "", "content-type",
                                      has_body ? call->content_type : NULL);
    struct curl_slist *list = NULL;
    json_each_member (name, value, call->headers) {
        g_autofree char *line = g_strconcat(name, ": ", json_string_value(value), NULL);
        g_autofree char *folded = g_ascii_strdown(name, -1);
        list = curl_slist_append(list, line);
        json_object_del(defaults, folded);
    }
    json_each_member (name, value, defaults) {
        g_autofree char *line = g_strconcat(name, ": ", json_string_value(value), NULL);
        list = curl_slist_append(list, line);
    }
    return list;
}

static bool perform(Http *http, const HttpCall *call, GError **error)
{
    bool is_get = strcmp(http->method, "GET") == 0;
    g_autofree char *url = g_uri_to_string(http->address);
    struct curl_slist *headers = list_headers(call, !is_get && call->body);
    curl_easy_setopt(http->curl, CURLOPT_URL, url);
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(http->curl, CURLOPT_CUSTOMREQUEST, http->method);
    if (is_get)
        curl_easy_setopt(http->curl, CURLOPT_HTTPGET, 1L);
    else
        curl_easy_setopt(http->curl, CURLOPT_POSTFIELDS, call->body ?: "");
    g_string_truncate(http->beginning, 0);
    http->declined = false;
    CURLcode code = curl_easy_perform(http->curl);
    curl_slist_free_all(headers);
    if (code == CURLE_OK || http->declined)
        return true;
    bool lasting = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_URL_MALFORMAT;
    return fail(error, lasting ? ERROR_PERMANENT : ERROR_TRANSIENT, "%s",
                *http->problem ? http->problem : curl_easy_strerror(code));
}

bool http_send(Http *http, const char *origin, const HttpCall *call, HttpSink sink, void *context, GError **error)
{
    http->sink = sink;
    http->context = context;
    http->method = g_intern_string(call->method ?: "GET");
    g_autofree char *url = g_strdup(call->url);
    for (int redirects = 0; url; redirects++) {
        http->is_redirected = redirects > 0;
        if (redirects > MAX_REDIRECTS)
            return fail(error, ERROR_PERMANENT, "more than %d redirects", MAX_REDIRECTS);
        if (!move_to(http, origin, url, call->query, error) || !perform(http, call, error))
            return false;
        g_free(url);
        url = http_status(http) / 100 == 3 ? http_header(http, "Location") : NULL;
        if (url && http_status(http) == 303)
            http->method = "GET";
    }
    return true;
}

const GString *http_beginning(const Http *http)
{
    return http->beginning;
}

bool http_was_sent(const Http *http)
{
    long bytes = 0;
    curl_easy_getinfo(http->curl, CURLINFO_REQUEST_SIZE, &bytes);
    return bytes > 0 || http->is_redirected;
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

char *http_describe(const Http *http)
{
    g_autofree char *url = g_uri_to_string(http->address);
    return g_strconcat(http->method, " ", url, NULL);
}

void http_explain(const Http *http, bool quotes, GError **error)
{
    if (!http->address || !error)
        return;
    g_autofree char *request = http_describe(http);
    error_add_context(error, "%s", request);
    if (!quotes || !http->beginning->len || error_is(*error, ERROR_DATA) || error_setting(*error))
        return;
    g_autofree char *redacted = redact(http->beginning->str);
    g_autofree char *valid = g_utf8_make_valid(redacted, -1);
    g_auto(GStrv) words = g_regex_split_simple("[[:space:][:cntrl:]]+", valid, 0, 0);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autofree char *quoted = g_utf8_substring(line, 0, MIN(g_utf8_strlen(line, -1), QUOTED_CHARACTERS));
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strdup_printf("%s. It began: %s", message, g_strstrip(quoted));
}

#include "worker/http/http.h"

#include "common/base/json.h"
#include "common/base/redact.h"
#include "worker/http/transfer.h"

enum {
    MAX_REDIRECTS = 5,
    KEPT_BYTES = 32 * 1024, /* enough that a secret in the quoted part is whole, and so is redacted */
    QUOTED_CHARACTERS = 160,
};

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
    *http = (Http){.beginning = g_string_new(NULL)};
    CURL *curl = http->curl = transfer_open(silence_s, http->problem);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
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
    json_auto_t *present = json_object_size(query) ? http_parse_query(resolved) : NULL;
    json_each_member (name, value, query)
        if (!json_get(present, name))
            http_append_parameter(whole, strchr(whole->str, '?') ? '&' : '?', name, json_string_value(value));

    g_autoptr(GUri) next = g_uri_parse(whole->str, URI_FLAGS, NULL);
    g_autoptr(GUri) origin = g_uri_parse(origin_url, URI_FLAGS, NULL);
    if (strcmp(g_uri_get_scheme(next), g_uri_get_scheme(origin)) != 0 ||
        g_ascii_strcasecmp(g_uri_get_host(next) ?: "", g_uri_get_host(origin)) != 0 ||
        g_uri_get_port(next) != g_uri_get_port(origin)) {
        redact_add_path_tokens(resolved);
        return fail(error, ERROR_PERMANENT,
                    "it leads on to %.*s, another origin, where the credentials must not go. "
                    "If that is the API's true address, make it the connection's url",
                    (int)strcspn(resolved, "?"), resolved);
    }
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
    return code == CURLE_OK || http->declined || transfer_fail(code, http->problem, error);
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

    /* The body of a successful answer is made of rows. */
    if (http_status(http) / 100 == 2)
        error_set_summary(error, "an API's answer could not be read");

    g_autofree char *valid = redact_to_utf8(http->beginning->str);
    g_auto(GStrv) words = g_regex_split_simple("[[:space:][:cntrl:]]+", valid, 0, 0);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autofree char *quoted = g_utf8_substring(line, 0, MIN(g_utf8_strlen(line, -1), QUOTED_CHARACTERS));
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strdup_printf("%s. It began: %s", message, g_strstrip(quoted));
}

#include "cli/client.h"

#include <curl/curl.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/process.h"
#include "common/base/secret.h"

enum {
    PROBE_TIMEOUT_MS = 3000,
    QUICK_TIMEOUT_MS = 10 * 1000, /* short, so that a frozen coordinator is soon given up */
    CALL_TIMEOUT_MS = 60 * 1000,
    MAX_ANSWER_BYTES = 64 << 20,
    RPC_UNAVAILABLE = -32001,
    SILENCE_MS = 30 * 1000, /* a stream has a line at least every second */
};

struct Client {
    CURL *curl;
    char **urls;
    size_t current; /* the one that is chosen, or else the first to try */
    bool chosen;
    char **tokens;
    GString *answer;
    const ClientStream *stream; /* of the call in hand, or NULL */
    int64_t heard_ms;
    GError *problem;
    bool lost_connection; /* the last request ended with no whole HTTP response */
};

/* Leaves only the response, which is a stream's last line. */
static bool pass_lines(Client *client)
{
    GString *answer = client->answer;
    char *line = answer->str;
    for (char *end; !client->problem && !g_str_has_prefix(line, "{\"jsonrpc\"") && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        if (*line)
            client->stream->take(client->stream->context, line, &client->problem);
    }
    g_string_erase(answer, 0, line - answer->str);
    fflush(stdout); /* so that what has come is seen before we wait for more */
    client->heard_ms = clock_now_ms();
    return !client->problem;
}

static size_t receive_answer(const char *data, size_t one, size_t size, void *context)
{
    Client *client = context;
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return g_string_append_len(client->answer, data, (gssize)size)->len <= MAX_ANSWER_BYTES &&
                   (!client->stream || status != 200 || pass_lines(client))
               ? size
               : 0;
}

static int watch_stream(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    Client *client = context;
    if (!client->problem && process_stop_signalled(client->stream->stop_fd, 0))
        error_set(&client->problem, ERROR_TRANSIENT, "interrupted");
    return client->problem || clock_now_ms() - client->heard_ms > SILENCE_MS;
}

Client *client_new(const char *urls, const char *tokens)
{
    Client *client = g_new(Client, 1);
    *client = (Client){curl_easy_init(), g_strsplit(urls, ",", -1), .tokens = secret_split(tokens),
                       .answer = g_string_new(NULL)};
    for (char **url = client->urls; *url; url++) {
        g_strstrip(*url);
        if (g_str_has_suffix(*url, "/rpc") || g_str_has_suffix(*url, "/"))
            *strrchr(*url, '/') = '\0';
    }
    curl_easy_setopt(client->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(client->curl, CURLOPT_PROXY, ""); /* a proxy would be shown the token */
    if (*(g_getenv("TIDEMARK_CA_FILE") ?: ""))
        curl_easy_setopt(client->curl, CURLOPT_CAINFO, g_getenv("TIDEMARK_CA_FILE"));
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, receive_answer);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(client->curl, CURLOPT_XFERINFOFUNCTION, watch_stream);
    curl_easy_setopt(client->curl, CURLOPT_XFERINFODATA, client);
    return client;
}

void client_free(Client *client)
{
    curl_easy_cleanup(client->curl);
    g_strfreev(client->urls);
    g_strfreev(client->tokens);
    g_string_free(client->answer, true);
    g_free(client);
}

/* POSTs `body` with the token, or with NULL GETs without it. Returns the status, or 0. */
static long exchange(Client *client, const char *path, const char *body, long timeout_ms, GError **error)
{
    const char *base = client->urls[client->current];
    g_autofree char *url = g_strconcat(base, path, NULL);
    g_autofree char *authorization = g_strconcat("Authorization: Bearer ", client->tokens[0], NULL);
    struct curl_slist *headers =
        body ? curl_slist_append(curl_slist_append(NULL, authorization), "Content-Type: application/json") : NULL;
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    if (body)
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);
    else
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(client->curl, CURLOPT_NOPROGRESS, (long)!client->stream);
    g_string_truncate(client->answer, 0);
    CURLcode code = curl_easy_perform(client->curl);
    curl_slist_free_all(headers);
    client->lost_connection = code != CURLE_OK;

    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        error_set(error, ERROR_PERMANENT,
                  "the certificate at %s is not trusted, or is for another name. Set TIDEMARK_CA_FILE to its issuer's",
                  base);
    else if (code != CURLE_OK)
        error_set(error, ERROR_BUSY, "no coordinator answers at %s (%s)", base, curl_easy_strerror(code));
    else if (status == 401)
        error_set(error, ERROR_AUTH, "the coordinator at %s refused the token. Set TIDEMARK_TOKEN to its own", base);
    else if (status != 200)
        error_set(error, status >= 502 ? ERROR_BUSY : ERROR_PERMANENT, "%s answered HTTP %ld", url, status);
    return code == CURLE_OK ? status : 0;
}

static void move_on(Client *client)
{
    client->chosen = false;
    client->current = client->urls[client->current + 1] ? client->current + 1 : 0;
}

bool client_connect(Client *client, GError **error)
{
    g_autoptr(GError) problem = NULL;
    ssize_t unwell = -1;
    for (size_t tried = 0; client->urls[tried] && !client->chosen; tried++) {
        g_clear_error(&problem);
        long status = exchange(client, "/healthz", NULL, PROBE_TIMEOUT_MS, &problem);
        unwell = status == 503 ? (ssize_t)client->current : unwell;
        client->chosen = status == 200;
        if (!client->chosen)
            move_on(client);
    }
    if (!client->chosen && unwell >= 0) {
        client->current = (size_t)unwell;
        client->chosen = true;
    }
    if (!client->chosen)
        g_propagate_error(error, g_steal_pointer(&problem));
    return client->chosen;
}

json_t *client_call(Client *client, const char *method, json_t *params, GError **error)
{
    json_auto_t *request = json_pack("{ss si ss sO}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
    g_autofree char *body = json_format(request);
    bool is_quick = g_str_has_prefix(method, "run.") || g_str_has_suffix(method, ".list");
    if (!client_connect(client, error))
        return NULL;
    if (exchange(client, "/rpc", body,
                 client->stream ? 0
                 : is_quick     ? QUICK_TIMEOUT_MS
                                : CALL_TIMEOUT_MS,
                 error) != 200) {
        move_on(client);
        return NULL;
    }
    json_auto_t *response = json_parse(client->answer->str, client->answer->len, error);
    const json_t *failure = json_get(response, "error");
    if (json_int(failure, "code") == RPC_UNAVAILABLE) {
        error_set(error, ERROR_BUSY, "%s", json_text(failure, "message"));
        move_on(client);
    } else if (response && !json_get(response, "result")) {
        g_propagate_error(error, error_from_json(json_get(failure, "data")));
    }
    return json_incref(json_get(response, "result"));
}

json_t *client_stream(Client *client, const char *method, json_t *params, const ClientStream *stream, GError **error)
{
    if (!client_connect(client, error))
        return NULL;
    client->stream = stream;
    client->heard_ms = clock_now_ms();
    g_autoptr(GError) problem = NULL;
    json_t *result = client_call(client, method, params, &problem);
    client->stream = NULL;
    if (!client->problem && client->lost_connection && error_is(problem, ERROR_BUSY))
        error_add_context(&problem, "the answer was cut off");
    if (!result)
        g_propagate_error(error, g_steal_pointer(&client->problem) ?: g_steal_pointer(&problem));
    return result;
}

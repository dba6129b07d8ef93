#include "cli/client.h"

#include <curl/curl.h>

#include "common/json.h"

enum { PROBE_TIMEOUT_MS = 3000, CALL_TIMEOUT_MS = 60 * 1000, MAX_ANSWER_BYTES = 64 << 20 };

struct Client {
    CURL *curl;
    char **urls;
    const char *chosen;
    char *token;
    GString *answer;
};

static size_t receive_answer(const char *data, size_t one, size_t size, void *answer)
{
    return g_string_append_len(answer, data, (gssize)size)->len <= MAX_ANSWER_BYTES ? size : 0;
}

Client *client_new(const char *urls, const char *token)
{
    Client *client = g_new(Client, 1);
    *client = (Client){curl_easy_init(), g_strsplit(urls, ",", -1), NULL, g_strdup(token), g_string_new(NULL)};
    for (char **url = client->urls; *url; url++) {
        g_strstrip(*url);
        if (g_str_has_suffix(*url, "/rpc") || g_str_has_suffix(*url, "/"))
            *strrchr(*url, '/') = '\0';
    }
    curl_easy_setopt(client->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(client->curl, CURLOPT_PROXY, ""); /* a proxy would be shown the token */
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, receive_answer);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, client->answer);
    return client;
}

void client_free(Client *client)
{
    curl_easy_cleanup(client->curl);
    g_strfreev(client->urls);
    g_free(client->token);
    g_string_free(client->answer, true);
    g_free(client);
}

/* POSTs `body` with the token, or with NULL GETs without it. Succeeds only for a 200. */
static bool exchange(Client *client, const char *base, const char *path, const char *body, GError **error)
{
    g_autofree char *url = g_strconcat(base, path, NULL);
    g_autofree char *authorization = g_strconcat("Authorization: Bearer ", client->token, NULL);
    struct curl_slist *headers =
        body ? curl_slist_append(curl_slist_append(NULL, authorization), "Content-Type: application/json") : NULL;
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long)(body ? CALL_TIMEOUT_MS : PROBE_TIMEOUT_MS));
    if (body)
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);
    else
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    g_string_truncate(client->answer, 0);
    CURLcode code = curl_easy_perform(client->curl);
    curl_slist_free_all(headers);

    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (code != CURLE_OK)
        return fail(error, ERROR_TRANSIENT, "no coordinator answers at %s (%s)", base, curl_easy_strerror(code));
    if (status == 401)
        return fail(error, ERROR_AUTH, "the coordinator at %s refused the token. Set TIDEMARK_TOKEN to its own", base);
    if (status == 503)
        return fail(error, ERROR_TRANSIENT, "the coordinator at %s cannot reach its database", base);
    return status == 200 || fail(error, ERROR_PERMANENT, "%s answered HTTP %ld", url, status);
}

bool client_connect(Client *client, GError **error)
{
    g_autoptr(GError) problem = NULL;
    for (char **url = client->urls; *url && !client->chosen; url++) {
        g_clear_error(&problem);
        if (exchange(client, *url, "/healthz", NULL, &problem))
            client->chosen = *url;
    }
    if (!client->chosen)
        g_propagate_error(error, g_steal_pointer(&problem));
    return client->chosen != NULL;
}

json_t *client_call(Client *client, const char *method, json_t *params, GError **error)
{
    json_auto_t *request = json_pack("{ss si ss so}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
    g_autofree char *body = json_format(request);
    if (!client_connect(client, error) || !exchange(client, client->chosen, "/rpc", body, error)) {
        client->chosen = NULL;
        return NULL;
    }
    json_auto_t *response = json_parse(client->answer->str, client->answer->len, error);
    if (response && !json_get(response, "result"))
        g_propagate_error(error, error_from_json(json_get(json_get(response, "error"), "data")));
    return json_incref(json_get(response, "result"));
}

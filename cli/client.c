#include "cli/client.h"

#include <curl/curl.h>

#include "common/base/clock.h"
#include "common/base/curl_setup.h"
#include "common/base/json.h"
#include "common/base/json_bulk.h"
#include "common/base/process.h"
#include "common/base/secret.h"

enum {
    HEALTH_TIMEOUT_MS = 3000,
    QUICK_CALL_TIMEOUT_MS = 10 * 1000, /* short, so that a frozen coordinator is soon given up */
    SLOW_CALL_TIMEOUT_MS = 60 * 1000,
    NO_TIMEOUT = 0,
    MAX_SILENCE_MS = 30 * 1000, /* a coordinator sends a line of a stream at least every second */
    MAX_ANSWER_BYTES = 64 << 20,
};

enum {
    STATUS_NO_RESPONSE = 0, /* in place of an HTTP status */
    STATUS_OK = 200,
    STATUS_UNAUTHORIZED = 401,
    STATUS_BAD_GATEWAY = 502,
    STATUS_UNAVAILABLE = 503,
};

/* The JSON-RPC error code with which a coordinator says that its database did not answer. */
enum { CODE_DATABASE_UNAVAILABLE = -32001 };

/* How the JSON-RPC response begins, which is the last line of a stream. */
static const char RESPONSE_PREFIX[] = "{\"jsonrpc\"";

struct Client {
    CURL *curl;
    char **tokens;

    char **urls;     /* the coordinators, with no path */
    size_t current;  /* the index in `urls` of the chosen coordinator, or else of the first to try */
    bool has_chosen; /* whether calls may go to `current` without asking for its health */

    GString *answer;      /* the body of the last request's response, less the lines that were passed on */
    bool lost_connection; /* the last request ended with no whole HTTP response */

    /* These serve a streamed call. At other times `stream` and `stream_error` are NULL. */
    const ClientStream *stream;
    GError *stream_error; /* why a callback has ended the transfer */
    int64_t last_heard_ms;
};

/* The HTTP status of the request that is under way or has just ended. */
static long response_status(const Client *client)
{
    long status = STATUS_NO_RESPONSE;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* Passes the whole lines in `answer` to the stream's consumer, and removes them. An unfinished line stays until the
 * rest of it arrives. The JSON-RPC response stays too, so in the end `answer` looks like that of an ordinary call. */
static void pass_on_lines(Client *client)
{
    const ClientStream *stream = client->stream;
    char *line = client->answer->str;

    while (!client->stream_error && !g_str_has_prefix(line, RESPONSE_PREFIX)) {
        char *line_end = strchr(line, '\n');
        if (!line_end)
            break;

        /* A blank line only keeps the connection alive. */
        *line_end = '\0';
        if (*line)
            stream->take_line(stream->context, line, &client->stream_error);
        line = line_end + 1;
    }
    g_string_erase(client->answer, 0, line - client->answer->str);

    /* The consumer prints the lines. The user is to see them before we wait for more. */
    fflush(stdout);
}

/* libcurl's write callback, which gets the next piece of a response's body. Returning 0 ends the transfer. */
static size_t receive_body(const char *data, size_t item_size, size_t size, void *context)
{
    Client *client = context;
    g_string_append_len(client->answer, data, (gssize)size);
    if (client->answer->len > MAX_ANSWER_BYTES)
        return 0;

    if (client->stream && response_status(client) == STATUS_OK) {
        pass_on_lines(client);

        /* The clock is read afterwards, so that time spent waiting for a slow consumer does not count as silence. */
        client->last_heard_ms = clock_now_ms();
        if (client->stream_error)
            return 0;
    }
    return size;
}

/* libcurl's progress callback, which is on only for a stream. It ends the transfer, by returning true, after an error,
 * a Ctrl-C or too long a silence. */
static int should_abort_stream(void *context, curl_off_t download_total, curl_off_t downloaded, curl_off_t upload_total,
                               curl_off_t uploaded)
{
    Client *client = context;
    if (client->stream_error)
        return true;

    if (process_stop_signalled(client->stream->stop_fd, 0)) {
        error_set(&client->stream_error, ERROR_TRANSIENT, "interrupted");
        return true;
    }

    return clock_now_ms() - client->last_heard_ms > MAX_SILENCE_MS;
}

/* Makes a libcurl handle that speaks only HTTP and HTTPS, uses no proxy, and trusts TIDEMARK_CA_FILE if that is set. */
static CURL *new_curl_handle(void)
{
    CURL *curl = curl_setup_new(&(CurlSetup){.omits_user_agent = true});

    /* A proxy from the environment would be shown the token. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");

    const char *ca_file = g_getenv("TIDEMARK_CA_FILE");
    if (ca_file && *ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    return curl;
}

/* Splits a list of addresses at its commas. A user may end an address with "/" or "/rpc", and that is removed. */
static char **split_urls(const char *list)
{
    char **urls = g_strsplit(list, ",", -1);
    for (char **url = urls; *url; url++) {
        g_strstrip(*url);
        if (g_str_has_suffix(*url, "/rpc") || g_str_has_suffix(*url, "/")) {
            char *last_slash = strrchr(*url, '/');
            *last_slash = '\0';
        }
    }
    return urls;
}

Client *client_new(const char *urls, const char *tokens)
{
    Client *client = g_new(Client, 1);
    *client = (Client){
        .curl = new_curl_handle(),
        .tokens = secret_split(tokens),
        .urls = split_urls(urls),
        .answer = g_string_new(NULL),
    };

    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(client->curl, CURLOPT_XFERINFOFUNCTION, should_abort_stream);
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

/* Sets the error for a request to `coordinator` that got no whole HTTP response. */
static void set_transfer_error(const char *coordinator, CURLcode code, GError **error)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        error_set(error, ERROR_PERMANENT,
                  "the certificate at %s is not trusted, or is for another name. Set TIDEMARK_CA_FILE to its issuer's",
                  coordinator);
    else
        error_set(error, ERROR_BUSY, "no coordinator answers at %s (%s)", coordinator, curl_easy_strerror(code));
}

/* Sets the error for a request to `url`, on `coordinator`, whose HTTP status is not 200. */
static void set_status_error(const char *coordinator, const char *url, long status, GError **error)
{
    if (status == STATUS_UNAUTHORIZED) {
        error_set(error, ERROR_AUTH, "the coordinator at %s refused the token. Set TIDEMARK_TOKEN to its own",
                  coordinator);
        return;
    }

    /* From 502 up, a status says that the coordinator, or a load balancer before it, cannot serve just now. */
    ErrorClass class = status >= STATUS_BAD_GATEWAY ? ERROR_BUSY : ERROR_PERMANENT;
    error_set(error, class, "%s answered HTTP %ld", url, status);
}

/* Sends a request for `path` to the current coordinator, with the method and headers that the caller has set. Leaves
 * the response's body in `answer`, and returns its status, or STATUS_NO_RESPONSE. Sets an error unless the status
 * is STATUS_OK. */
static long send_request(Client *client, const char *path, long timeout_ms, GError **error)
{
    const char *coordinator = client->urls[client->current];
    g_autofree char *url = g_strconcat(coordinator, path, NULL);
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(client->curl, CURLOPT_NOPROGRESS, (long)(client->stream == NULL));

    g_string_truncate(client->answer, 0);
    CURLcode code = curl_easy_perform(client->curl);
    client->lost_connection = code != CURLE_OK;
    if (client->lost_connection) {
        set_transfer_error(coordinator, code, error);
        return STATUS_NO_RESPONSE;
    }

    long status = response_status(client);
    if (status != STATUS_OK)
        set_status_error(coordinator, url, status, error);
    return status;
}

/* Asks the current coordinator for its health, with no token, and returns the HTTP status as send_request() does. */
static long ask_for_health(Client *client, GError **error)
{
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, NULL);
    curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    return send_request(client, "/healthz", HEALTH_TIMEOUT_MS, error);
}

/* Posts a JSON-RPC request to the current coordinator, with the token. Succeeds if the HTTP status is 200. */
static bool post_request(Client *client, const char *body, long timeout_ms, GError **error)
{
    g_autofree char *authorization = g_strconcat("Authorization: Bearer ", client->tokens[0], NULL);
    struct curl_slist *headers = curl_slist_append(NULL, authorization);
    headers = curl_slist_append(headers, "Content-Type: application/json");
    curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);

    long status = send_request(client, "/rpc", timeout_ms, error);

    curl_slist_free_all(headers);
    return status == STATUS_OK;
}

/* Gives up the current coordinator. The next choice begins with the address after it, or with the first. */
static void move_to_next_coordinator(Client *client)
{
    client->has_chosen = false;
    client->current++;
    if (!client->urls[client->current])
        client->current = 0;
}

static void choose_coordinator(Client *client, size_t index)
{
    client->current = index;
    client->has_chosen = true;
}

bool client_connect(Client *client, GError **error)
{
    if (client->has_chosen)
        return true;

    g_autoptr(GError) last_problem = NULL;
    ssize_t unhealthy_index = -1;
    unsigned count = g_strv_length(client->urls);
    for (unsigned tried = 0; tried < count; tried++) {
        g_clear_error(&last_problem);
        long status = ask_for_health(client, &last_problem);
        if (status == STATUS_OK) {
            choose_coordinator(client, client->current);
            return true;
        }

        if (status == STATUS_UNAVAILABLE)
            unhealthy_index = (ssize_t)client->current;
        move_to_next_coordinator(client);
    }

    /* A coordinator that is draining, or has lost its database, is better than none. It answers a call with the
     * reason, and may recover. */
    if (unhealthy_index >= 0) {
        choose_coordinator(client, (size_t)unhealthy_index);
        return true;
    }

    g_propagate_error(error, g_steal_pointer(&last_problem));
    return false;
}

static long choose_timeout_ms(const Client *client, const char *method)
{
    /* A stream may go on for any time. should_abort_stream() ends one that falls silent. */
    if (client->stream)
        return NO_TIMEOUT;

    bool is_quick = g_str_has_prefix(method, "run.") || g_str_has_suffix(method, ".list");
    if (is_quick)
        return QUICK_CALL_TIMEOUT_MS;
    return SLOW_CALL_TIMEOUT_MS;
}

/* Parses the JSON-RPC response in `answer`. Returns a new reference to its result, or fails with its error. */
static json_t *read_response(Client *client, GError **error)
{
    json_auto_t *response = json_parse(client->answer->str, client->answer->len, error);
    if (!response)
        return NULL;

    json_t *result = json_get(response, "result");
    if (result)
        return json_incref(result);

    const json_t *failure = json_get(response, "error");
    if (json_int(failure, "code") == CODE_DATABASE_UNAVAILABLE) {
        /* Another coordinator may still reach the database. */
        error_set(error, ERROR_BUSY, "%s", json_text(failure, "message"));
        move_to_next_coordinator(client);
        return NULL;
    }

    g_propagate_error(error, error_from_json(json_get(failure, "data")));
    return NULL;
}

json_t *client_call(Client *client, const char *method, json_t *params, GError **error)
{
    if (!client_connect(client, error))
        return NULL;

    json_auto_t *request = json_pack("{ss si ss sO}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
    g_autofree char *body = json_bulk_format(request);
    if (!post_request(client, body, choose_timeout_ms(client, method), error)) {
        move_to_next_coordinator(client);
        return NULL;
    }

    return read_response(client, error);
}

json_t *client_stream(Client *client, const char *method, json_t *params, const ClientStream *stream, GError **error)
{
    /* The coordinator is chosen first, so that the answer of /healthz is not taken for lines of the stream. */
    if (!client_connect(client, error))
        return NULL;

    client->stream = stream;
    client->last_heard_ms = clock_now_ms();
    g_autoptr(GError) problem = NULL;
    json_t *result = client_call(client, method, params, &problem);
    client->stream = NULL;
    if (result)
        return result;

    /* If one of our callbacks ended the transfer, libcurl's error says only that. The callback's says why. */
    if (client->stream_error) {
        g_propagate_error(error, g_steal_pointer(&client->stream_error));
        return NULL;
    }

    if (client->lost_connection && error_is(problem, ERROR_BUSY))
        error_add_context(&problem, "the answer was cut off");
    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

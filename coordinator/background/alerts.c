#include "coordinator/background/alerts.h"

#include <curl/curl.h>

#include "common/base/clock.h"
#include "common/base/curl_setup.h"
#include "coordinator/dispatch/run_log.h"

enum {
    POLL_MS = 1000,
    MAX_REQUESTS_AT_ONCE = 8,
    REQUEST_TIMEOUT_MS = 10 * 1000,
    CLAIM_MS = 3 * REQUEST_TIMEOUT_MS, /* after which another coordinator may send an alert that we have not finished */
};

typedef enum {
    ALERT_FAILED,
    ALERT_STALE,
    ALERT_RECOVERED,
    ALERT_SUCCEEDED,
    ALERT_SLOT_LARGE,
    ALERT_SLOT_LOST,
    ALERT_SLOT_UNREACHABLE,
} AlertEvent;

static const char *const EVENT_NAMES[] = {
    [ALERT_FAILED] = "failed",
    [ALERT_STALE] = "stale",
    [ALERT_RECOVERED] = "recovered",
    [ALERT_SUCCEEDED] = "succeeded",
    [ALERT_SLOT_LARGE] = "slot_large",
    [ALERT_SLOT_LOST] = "slot_lost",
    [ALERT_SLOT_UNREACHABLE] = "slot_unreachable",
};

/* A row of tidemark.alert_claim(). */
typedef struct {
    int64_t attempt;        /* at sending it, from 1 */
    json_t *collection_row; /* from tidemark.collection_describe(). Its settings have the webhook's address */
    json_t *body;           /* what is posted. The members below are decoded from it */

    int64_t id;
    AlertEvent event;
    char *collection;
    char *error;       /* for ALERT_FAILED */
    char *complete_to; /* the time up to which the target has every change; NULL if there is none */
    char *connection;  /* whose outage it tells of; or NULL */
    char *warning;     /* for the events of a replication slot */

    struct curl_slist *headers; /* of its request, once that has begun */
} Alert;

static const Member BODY_MEMBERS[] = {
    {"id", MEMBER_INTEGER(Alert, id), .is_required = true},
    {"event", MEMBER_CHOICE(Alert, event, EVENT_NAMES), .is_required = true},
    {"collection", MEMBER_TEXT(Alert, collection), .is_required = true},
    {"error", MEMBER_TEXT(Alert, error)},
    {"complete_to", MEMBER_TEXT(Alert, complete_to)},
    {"connection", MEMBER_TEXT(Alert, connection)},
    {"warning", MEMBER_TEXT(Alert, warning)},
    {},
};
static const Codec BODY_CODEC = {.name = "an alert's body", .size = sizeof(Alert), .members = BODY_MEMBERS};

static const Member ALERT_MEMBERS[] = {
    {"attempt", MEMBER_INTEGER(Alert, attempt), .is_required = true},
    {"collection", MEMBER_OBJECT(Alert, collection_row)},
    {"body", MEMBER_OBJECT(Alert, body), .is_required = true},
    {"body", MEMBER_GROUP(BODY_CODEC), .is_read_only = true},
    {},
};
static const Codec ALERT_CODEC = {.name = "an alert", .size = sizeof(Alert), .members = ALERT_MEMBERS};

struct Alerts {
    Store *store;
    CURLM *multi;
    GHashTable *sending; /* from the CURL handle of each request under way to its Alert. It owns both */
    int64_t next_poll_ms;
};

static void free_alert(void *data)
{
    Alert *alert = data;
    curl_slist_free_all(alert->headers);
    codec_free(&ALERT_CODEC, alert);
}

Alerts *alerts_new(Store *store)
{
    Alerts *alerts = g_new(Alerts, 1);
    *alerts = (Alerts){
        .store = store,
        .multi = curl_multi_init(),
        .sending = g_hash_table_new_full(NULL, NULL, curl_easy_cleanup, free_alert),
    };
    return alerts;
}

void alerts_free(Alerts *alerts)
{
    GHashTableIter requests;
    void *curl;
    g_hash_table_iter_init(&requests, alerts->sending);
    while (g_hash_table_iter_next(&requests, &curl, NULL))
        curl_multi_remove_handle(alerts->multi, curl);

    g_hash_table_unref(alerts->sending);
    curl_multi_cleanup(alerts->multi);
    g_free(alerts);
}

/* Returns the alert as a sentence, for the member `text` that chat services show. */
static char *format_chat_text(const Alert *alert)
{
    GString *text = g_string_new("Tidemark: ");
    switch (alert->event) {
    case ALERT_FAILED:
        g_string_append_printf(text, "%s failed: %s", alert->collection, alert->error);
        break;
    case ALERT_STALE:
        g_string_append_printf(text, "%s is stale. Complete to: %s", alert->collection, alert->complete_to ?: "never");
        break;
    case ALERT_RECOVERED:
        g_string_append_printf(text, "%s has recovered", alert->collection);
        if (alert->connection)
            g_string_append_printf(text, ", since the connection %s works again", alert->connection);
        break;
    case ALERT_SUCCEEDED:
        g_string_append_printf(text, "%s has succeeded", alert->collection);
        break;
    case ALERT_SLOT_LARGE:
    case ALERT_SLOT_LOST:
    case ALERT_SLOT_UNREACHABLE:
        g_string_append_printf(text, "%s: %s", alert->collection, alert->warning ?: "");
        break;
    }

    /* An error may quote a source, and a chat service would read a < and a > in that as a link or a mention. */
    g_string_replace(text, "&", "&amp;", 0);
    g_string_replace(text, "<", "&lt;", 0);
    g_string_replace(text, ">", "&gt;", 0);
    return g_string_free(text, false);
}

static void log_refusal(const Alert *alert, const char *problem)
{
    /* An alert belongs to no run and no batch, so its line names only the collection and the attempt. */
    Collection collection = {.name = alert->collection};
    RunContext context = {.collection = &collection};
    BatchAttempt attempt = {.attempt = alert->attempt};
    run_log(&context, &attempt, LOG_WARN, "its webhook did not take the alert \"%s\": %s", EVENT_NAMES[alert->event],
            problem);
}

/* Removes an alert from the database if `problem` is NULL, and otherwise has it sent again after a backoff. If that
 * cannot be stored, the alert comes due again when our claim ends. */
static void store_outcome(Alerts *alerts, const Alert *alert, const char *problem)
{
    if (problem)
        log_refusal(alert, problem);
    else
        alerts->next_poll_ms = 0; /* the collection may have another alert queued behind this one */

    store_exec(alerts->store, "SELECT tidemark.alert_finish($1, $2, $3)",
               DB_ARGS(alert->id, problem, clock_backoff_ms(alert->attempt)), NULL);
}

/* Returns a new list of the `given` headers, which are {name: value} or NULL, with a Content-Type if they have none. */
static struct curl_slist *list_headers(const json_t *given)
{
    struct curl_slist *headers = NULL;
    bool has_type = false;
    json_each_member (name, value, given) {
        g_autofree char *line = g_strconcat(name, ": ", json_string_value(value), NULL);
        headers = curl_slist_append(headers, line);
        has_type |= g_ascii_strcasecmp(name, "Content-Type") == 0;
    }

    if (has_type)
        return headers;
    return curl_slist_append(headers, "Content-Type: application/json");
}

/* Returns what is posted, newly allocated: the body that the user has `given` or, if that is NULL, the alert itself. */
static char *format_body(const Alert *alert, const json_t *given)
{
    if (json_is_string(given))
        return g_strdup(json_string_value(given));
    if (given)
        return json_format(given);

    g_autofree char *text = format_chat_text(alert);
    json_object_set_new(alert->body, "text", json_string(text));
    return json_format(alert->body);
}

/* Returns a new handle that will POST `body` to `url`. It copies both, and borrows the alert's headers. */
static CURL *make_post(const Alert *alert, const char *url, const char *body)
{
    CURL *curl = curl_setup_new(&(CurlSetup){.timeout_ms = REQUEST_TIMEOUT_MS});
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* or a timeout would wait for the resolver's thread */
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, alert->headers);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body);
    return curl;
}

/* Starts the request for an alert, and takes the alert over. */
static void start_request(Alerts *alerts, Alert *alert)
{
    g_autoptr(GError) error = NULL;
    if (!store_unseal(alerts->store, alert->collection_row, &error)) {
        store_outcome(alerts, alert, error->message);
        free_alert(alert);
        return;
    }

    const json_t *settings = json_get(alert->collection_row, "settings");
    const json_t *request = NULL;
    const char *url = json_text(settings, "webhook");
    if (alert->event == ALERT_SUCCEEDED) {
        request = json_get(settings, "on_success");
        url = json_text(request, "url");
    }

    alert->headers = list_headers(json_get(request, "headers"));
    g_autofree char *body = format_body(alert, json_get(request, "body"));
    CURL *curl = make_post(alert, url, body);
    curl_multi_add_handle(alerts->multi, curl);
    g_hash_table_insert(alerts->sending, curl, alert);
}

/* Claims as many of the alerts that are due as there is room for, and starts their requests. */
static void start_due_alerts(Alerts *alerts)
{
    alerts->next_poll_ms = clock_now_ms() + POLL_MS;

    /* An outage of the database is not logged here, since active_runs.c logs it. */
    int room = MAX_REQUESTS_AT_ONCE - (int)g_hash_table_size(alerts->sending);
    json_auto_t *due = store_get_json(alerts->store, "SELECT jsonb_agg(a) FROM tidemark.alert_claim($1, $2) a",
                                      DB_ARGS(room, CLAIM_MS), NULL);
    if (!due)
        return;

    json_each (row, due) {
        g_autoptr(GError) error = NULL;
        Alert *alert = codec_decode(&ALERT_CODEC, row, &error);
        if (alert)
            start_request(alerts, alert);
        else
            log_warn("could not send an alert: %s", error->message);
    }
}

/* Returns why a request that has ended did not deliver its alert, as new text. Returns NULL if it did. */
static char *find_problem(CURL *curl, CURLcode code)
{
    if (code != CURLE_OK)
        return g_strdup(curl_easy_strerror(code));

    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    bool is_success = status >= 200 && status <= 299;
    if (!is_success)
        return g_strdup_printf("HTTP %ld", status);
    return NULL;
}

/* Stores the outcome of a request that has ended, and frees it with its alert. */
static void finish_request(Alerts *alerts, CURL *curl, CURLcode code)
{
    g_autofree char *problem = find_problem(curl, code);
    store_outcome(alerts, g_hash_table_lookup(alerts->sending, curl), problem);

    curl_multi_remove_handle(alerts->multi, curl);
    g_hash_table_remove(alerts->sending, curl);
}

void alerts_serve(Alerts *alerts)
{
    if (clock_now_ms() >= alerts->next_poll_ms)
        start_due_alerts(alerts);

    int unused_count;
    curl_multi_perform(alerts->multi, &unused_count);

    /* libcurl has one message for each request that has ended. */
    for (;;) {
        const CURLMsg *ended = curl_multi_info_read(alerts->multi, &unused_count);
        if (!ended)
            return;
        finish_request(alerts, ended->easy_handle, ended->data.result);
    }
}

bool alerts_are_done(Alerts *alerts)
{
    start_due_alerts(alerts);
    return g_hash_table_size(alerts->sending) == 0;
}

#include "coordinator/background/alerts.h"

#include <curl/curl.h>

#include "common/base/clock.h"
#include "common/base/log.h"

enum { POLL_MS = 1000, MOST_AT_ONCE = 8, REQUEST_TIMEOUT_MS = 10 * 1000, LOAN_MS = 3 * REQUEST_TIMEOUT_MS };

struct Webhooks {
    Store *store;
    CURLM *multi;
    struct curl_slist *headers;
    GHashTable *sending; /* from each request's handle to its alert */
    int64_t next_poll_ms;
};

Webhooks *webhooks_new(Store *store)
{
    Webhooks *webhooks = g_new(Webhooks, 1);
    *webhooks = (Webhooks){store, curl_multi_init(), curl_slist_append(NULL, "Content-Type: application/json"),
                           g_hash_table_new_full(NULL, NULL, curl_easy_cleanup, (GDestroyNotify)json_delete)};
    return webhooks;
}

static void detach(void *curl, void *alert, void *multi)
{
    curl_multi_remove_handle(multi, curl);
}

void webhooks_free(Webhooks *webhooks)
{
    g_hash_table_foreach(webhooks->sending, detach, webhooks->multi);
    g_hash_table_unref(webhooks->sending);
    curl_multi_cleanup(webhooks->multi);
    curl_slist_free_all(webhooks->headers);
    g_free(webhooks);
}

/* Chat services show the member `text`, and would read a source's < and > in it as a link or a mention. */
static json_t *describe(const json_t *body)
{
    const char *name = json_text(body, "collection");
    g_autoptr(GString) text = g_string_new("Tidemark: ");
    if (json_text_is(body, "event", "failed"))
        g_string_append_printf(text, "%s failed: %s", name, json_text(body, "error"));
    else if (json_text_is(body, "event", "stale"))
        g_string_append_printf(text, "%s is stale. Complete to: %s", name, json_text(body, "complete_to") ?: "never");
    else
        g_string_append_printf(text, "%s has recovered", name);
    g_string_replace(text, "&", "&amp;", 0);
    g_string_replace(text, "<", "&lt;", 0);
    g_string_replace(text, ">", "&gt;", 0);
    return json_string(text->str);
}

static void finish(Webhooks *webhooks, const json_t *alert, const char *problem)
{
    const json_t *body = json_get(alert, "body");
    if (problem)
        log_about(alert, LOG_WARN, "its webhook did not take the alert \"%s\": %s", json_text(body, "event"), problem);
    else
        webhooks->next_poll_ms = 0; /* another may be queued behind it */
    store_exec(webhooks->store, "SELECT tidemark.alert_finish($1, $2, $3)",
               DB_ARGS(json_int(body, "id"), problem, clock_backoff_ms(json_int(alert, "attempt"))), NULL);
}

static size_t discard(const char *data, size_t one, size_t size, void *unused)
{
    return size;
}

static void start(Webhooks *webhooks, json_t *alert)
{
    json_t *collection = json_get(alert, "collection"), *body = json_get(alert, "body");
    g_autoptr(GError) error = NULL;
    if (!store_unseal(webhooks->store, collection, NULL, &error)) {
        finish(webhooks, alert, error->message);
        return;
    }
    json_object_set_new(body, "text", describe(body));
    g_autofree char *text = json_format(body);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, json_text(json_get(collection, "settings"), "webhook"));
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidemark/" TIDEMARK_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)REQUEST_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* or a timeout would wait for the resolver's thread */
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, webhooks->headers);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, text);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_multi_add_handle(webhooks->multi, curl);
    g_hash_table_insert(webhooks->sending, curl, json_deep_copy(alert));
}

/* An outage of the database is the roster's to report. */
static void claim_alerts(Webhooks *webhooks)
{
    webhooks->next_poll_ms = clock_now_ms() + POLL_MS;
    json_auto_t *alerts = store_get_json(webhooks->store, "SELECT jsonb_agg(a) FROM tidemark.alert_claim($1, $2) a",
                                         DB_ARGS(MOST_AT_ONCE - g_hash_table_size(webhooks->sending), LOAN_MS), NULL);
    json_each (alert, alerts)
        start(webhooks, alert);
}

void webhooks_serve(Webhooks *webhooks)
{
    if (clock_now_ms() >= webhooks->next_poll_ms)
        claim_alerts(webhooks);
    int count;
    curl_multi_perform(webhooks->multi, &count);
    for (const CURLMsg *done; (done = curl_multi_info_read(webhooks->multi, &count));) {
        CURL *curl = done->easy_handle;
        long status = 0;
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
        g_autofree char *problem = done->data.result != CURLE_OK ? g_strdup(curl_easy_strerror(done->data.result))
                                   : status / 100 != 2           ? g_strdup_printf("HTTP %ld", status)
                                                                 : NULL;
        finish(webhooks, g_hash_table_lookup(webhooks->sending, curl), problem);
        curl_multi_remove_handle(webhooks->multi, curl);
        g_hash_table_remove(webhooks->sending, curl);
    }
}

bool webhooks_are_done(Webhooks *webhooks)
{
    claim_alerts(webhooks);
    return g_hash_table_size(webhooks->sending) == 0;
}

#include "coordinator/background/arrivals.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/secret.h"

enum { POLL_MS = 250, MOST_AT_ONCE = 50, PEEK_TIMEOUT_MS = 25 * 1000, FAILED_WAIT_MS = 10 * 1000 };

/* A failure is news too, once, so that a run shows it. */
static void note_look(void *context, const json_t *order, const json_t *result, const GError *error)
{
    const Services *services = context;
    if (error)
        log_about(order, LOG_DEBUG, "could not look for arrivals: %s", error->message);
    json_auto_t *is_news =
        store_get_json(services->store, "SELECT to_json(tidemark.arrival_note($1, $2, $3))",
                       DB_ARGS(json_text(json_get(order, "collection"), "name"), json_text(result, "mark") ?: "failed",
                               json_int(result, "wait_ms") ?: FAILED_WAIT_MS),
                       NULL);
    if (json_is_true(is_news))
        roster_wake(services->roster);
}

void arrivals_serve(Services *services)
{
    if (clock_now_ms() < services->next_look_ms || !fleet_find_free_worker(services->fleet, NULL))
        return;
    services->next_look_ms = clock_now_ms() + POLL_MS;
    json_auto_t *due = store_get_json(services->store, "SELECT jsonb_agg(due) FROM tidemark.arrival_claim($1, $2) due",
                                      DB_ARGS(MOST_AT_ONCE, PEEK_TIMEOUT_MS), NULL);
    json_each (order, due) {
        json_object_set_new(order, "kind", json_string("peek"));
        if (store_unseal_brief(services->store, order, NULL))
            one_off_tasks_add(services->errands, json_incref(order), PEEK_TIMEOUT_MS, note_look, services);
    }
}

/* Services like S3 cannot sign, and send a token. */
static bool is_signed(const HttpRequest *request, const GString *body, const char *secret)
{
    g_autofree char *hash = g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const uint8_t *)secret, strlen(secret),
                                                    (const uint8_t *)body->str, body->len);
    g_autofree char *signature = g_strconcat("sha256=", hash, NULL);
    g_autofree char *bearer = g_strconcat("Bearer ", secret, NULL);
    return secret_equal(http_request_header(request, "X-Hub-Signature-256"), signature) ||
           secret_equal(http_request_header(request, "Authorization"), bearer);
}

void arrivals_take_hook(void *context, HttpRequest *request, const GString *body)
{
    const Services *services = context;
    g_autofree char *name = g_utf8_make_valid(http_request_rest_of_path(request), -1);
    json_auto_t *collection =
        store_get_json(services->store, "SELECT tidemark.collection_describe($1)", DB_ARGS(name), NULL);
    const char *secret = store_unseal(services->store, collection, NULL, NULL)
                             ? json_text(json_get(collection, "settings"), "arrival_secret")
                             : NULL;
    bool is_admitted = secret && is_signed(request, body, secret);
    json_auto_t *is_taken =
        is_admitted
            ? store_get_json(services->store, "SELECT to_json(tidemark.arrival_announce($1, 0))", DB_ARGS(name), NULL)
            : NULL;
    if (!collection || (is_admitted && !is_taken))
        http_request_answer_text(request, 503, "text/plain", "the coordinator cannot reach its database\n");
    else if (!is_admitted)
        http_request_answer_text(request, 401, "text/plain",
                                 "no collection of that name has the arrival_secret that signs this\n");
    else if (!json_is_true(is_taken))
        http_request_answer_text(request, 409, "text/plain", "the collection's schedule is not on_arrival\n");
    else
        http_request_answer_text(request, 202, "text/plain", "");
    if (json_is_true(is_taken))
        roster_wake(services->roster);
}

#include "coordinator/background/arrivals.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/secret.h"
#include "coordinator/dispatch/run_log.h"

enum {
    POLL_MS = 250,
    MAX_PEEKS_AT_ONCE = 50,
    PEEK_TIMEOUT_MS = 25 * 1000,
    DEFAULT_WAIT_MS = 10 * 1000, /* until the next peek, after one that has failed or has named no time */
};

/* The change marker of a peek that has failed. It differs from any real one, so the first failure starts a run, and
 * that run shows the error to the user. */
static const char FAILED_MARKER[] = "failed";

/* The OneOffHandler of a peek. It stores the change marker, and has a run start if the marker is new. */
static void store_peek(void *context, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    const Services *services = context;
    if (error)
        run_log(request->run, NULL, LOG_DEBUG, "could not look for arrivals: %s", error->message);

    const char *marker = FAILED_MARKER;
    int64_t wait_ms = DEFAULT_WAIT_MS;
    if (result)
        marker = result->peek->change_marker;
    if (result && result->peek->wait_ms)
        wait_ms = result->peek->wait_ms;

    bool is_new;
    store_get_flag(services->store, "SELECT to_json(tidemark.arrival_note($1, $2, $3))",
                   DB_ARGS(request->run->collection->name, marker, wait_ms), &is_new, NULL);
    if (is_new)
        active_runs_wake(services->active_runs);
}

void arrivals_serve(Services *services)
{
    /* A claim keeps other coordinators from a peek until its timeout, so we make none while we have no free slot. */
    if (clock_now_ms() < services->next_arrivals_poll_ms || !fleet_find_free_worker(services->fleet, NULL))
        return;
    services->next_arrivals_poll_ms = clock_now_ms() + POLL_MS;

    json_auto_t *due = store_get_json(services->store, "SELECT jsonb_agg(due) FROM tidemark.arrival_claim($1, $2) due",
                                      DB_ARGS(MAX_PEEKS_AT_ONCE, PEEK_TIMEOUT_MS), NULL);
    if (!due)
        return;

    json_each (sealed, due) {
        RunContext *run = store_open_run_context(services->store, sealed, NULL);
        if (!run)
            continue;
        TaskRequest *request = task_request_new(TASK_PEEK, run);
        one_off_tasks_add(services->one_off_tasks, request, PEEK_TIMEOUT_MS, store_peek, services);
    }
}

/* Whether the request proves that its sender knows `secret`. It may have an HMAC of its body, as GitHub sends. Services
 * such as S3 cannot sign, and send the secret itself as a bearer token. */
static bool is_signed(const HttpRequest *request, const GString *body, const char *secret)
{
    g_autofree char *hash = g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const uint8_t *)secret, strlen(secret),
                                                    (const uint8_t *)body->str, body->len);
    g_autofree char *signature = g_strconcat("sha256=", hash, NULL);
    g_autofree char *bearer = g_strconcat("Bearer ", secret, NULL);

    return secret_equal(http_request_header(request, "X-Hub-Signature-256"), signature) ||
           secret_equal(http_request_header(request, "Authorization"), bearer);
}

/* Whether a request is signed with the `arrival_secret` of a row of tidemark.collection_describe(). The row is JSON
 * null if there is no such collection, and is otherwise unsealed in place. */
static bool is_admitted(const Store *store, json_t *collection, const HttpRequest *request, const GString *body)
{
    if (!store_unseal(store, collection, NULL))
        return false;

    const char *secret = json_text(json_get(collection, "settings"), "arrival_secret");
    return secret && is_signed(request, body, secret);
}

static void answer_unavailable(HttpRequest *request)
{
    http_request_answer_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, "text/plain",
                             "the coordinator cannot reach its database\n");
}

void arrivals_take_hook(void *context, HttpRequest *request, const GString *body)
{
    const Services *services = context;
    g_autofree char *name = g_utf8_make_valid(http_request_rest_of_path(request), -1);
    json_auto_t *collection =
        store_get_json(services->store, "SELECT tidemark.collection_describe($1)", DB_ARGS(name), NULL);
    if (!collection) {
        answer_unavailable(request);
        return;
    }

    /* An unknown name and a wrong signature get one answer, so that a stranger cannot learn which collections exist. */
    if (!is_admitted(services->store, collection, request, body)) {
        http_request_answer_text(request, MHD_HTTP_UNAUTHORIZED, "text/plain",
                                 "no collection of that name has the arrival_secret that signs this\n");
        return;
    }

    bool is_due;
    if (!store_get_flag(services->store, "SELECT to_json(tidemark.arrival_announce($1, 0))", DB_ARGS(name), &is_due,
                        NULL)) {
        answer_unavailable(request);
        return;
    }
    if (!is_due) {
        http_request_answer_text(request, MHD_HTTP_CONFLICT, "text/plain",
                                 "the collection's schedule is not on_arrival\n");
        return;
    }

    http_request_answer_text(request, MHD_HTTP_ACCEPTED, "text/plain", "");
    active_runs_wake(services->active_runs);
}

#include "coordinator/dispatch/worker_requests.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/protocol/wire.h"

struct WorkerRequests {
    Store *store;
    Streams *streams;
    json_t *renewals; /* {token's id: when its renewal was allowed}, until the worker says how that ended */
};

WorkerRequests *worker_requests_new(Store *store, Streams *streams)
{
    WorkerRequests *requests = g_new(WorkerRequests, 1);
    *requests = (WorkerRequests){.store = store, .streams = streams, .renewals = json_object()};
    return requests;
}

void worker_requests_free(WorkerRequests *requests)
{
    json_decref(requests->renewals);
    g_free(requests);
}

/* Books one call within a connection's rate, and tells the task how long to wait before making it. */
static json_t *spend_budget(WorkerRequests *requests, const json_t *request, GError **error)
{
    const char *connection = json_text(request, "connection");
    int64_t interval_us = json_int(request, "interval_us");
    int64_t burst = json_int(request, "burst");
    const json_t *patience_ms = json_get(request, "patience_ms"); /* NULL if the task will wait however long */

    return store_get_json(requests->store, "SELECT tidemark.budget_spend($1, $2, $3, $4)",
                          DB_ARGS(connection, interval_us, burst, patience_ms), error);
}

/* Pauses a connection across the cluster, because its server has answered with a rate limit. */
static json_t *throttle_connection(WorkerRequests *requests, const json_t *request, GError **error)
{
    const char *connection = json_text(request, "connection");
    const json_t *wait_ms = json_get(request, "wait_ms"); /* NULL if the server did not say for how long */
    if (!store_exec(requests->store, "SELECT tidemark.budget_throttle($1, $2)", DB_ARGS(connection, wait_ms), error))
        return NULL;

    log_info("%s is throttled: %s", connection, json_text(request, "reason") ?: "");
    return json_object();
}

/* Replaces the member `sealed` of a result of tidemark.token_claim() by `token`.
 *
 * A token under a key that has been lost is left out, which is no error. The task finds it missing, and has
 * it renewed. */
static void unseal_token(const Store *store, json_t *claim)
{
    if (!json_get(claim, "sealed"))
        return;

    json_auto_t *entry = store_open_entry(store, claim, NULL);
    json_object_del(claim, "sealed");
    if (entry)
        json_object_set(claim, "token", json_get(entry, "settings"));
}

/* Gives the task a shared token that is valid, or tells it to renew the token, or to wait while another task does. */
static json_t *claim_token(WorkerRequests *requests, const json_t *request, GError **error)
{
    const char *token_id = json_text(request, "grant");
    const char *renewer = json_text(request, "renewer");
    int64_t refused_version = json_int(request, "refused");
    json_t *claim = store_get_json(requests->store, "SELECT tidemark.token_claim($1, $2, $3, $4)",
                                   DB_ARGS(token_id, renewer, refused_version, WIRE_SHIELD_MS), error);
    if (!claim)
        return NULL;
    unseal_token(requests->store, claim);

    /* A renewal may use up the old refresh token. So until the new one is stored, the worker must not kill the task's
     * slot, which `shields` tells it, and this coordinator must not stop. */
    if (json_text_is(claim, "state", "renew")) {
        json_object_set_new(claim, "shields", json_true());
        json_object_set_new(requests->renewals, token_id, json_integer(clock_now_ms()));
    }
    return claim;
}

/* Ends the renewal of a shared token. The request has the new token, or none if the renewal failed. */
static json_t *store_token(WorkerRequests *requests, const json_t *request, GError **error)
{
    const char *token_id = json_text(request, "grant");
    const char *renewer = json_text(request, "renewer");
    int64_t version = json_int(request, "version");
    int64_t lifetime_ms = json_int(request, "lifetime_ms");

    json_auto_t *sealed = NULL;
    if (json_get(request, "token"))
        sealed = store_seal_token(requests->store, token_id, json_get(request, "token"));
    if (!store_exec(requests->store, "SELECT tidemark.token_store($1, $2, $3, $4, $5)",
                    DB_ARGS(token_id, renewer, version, sealed, lifetime_ms), error))
        return NULL;

    json_object_del(requests->renewals, token_id);
    return json_object();
}

static json_t *deliver_piece(WorkerRequests *requests, const json_t *request, GError **error)
{
    return streams_deliver(requests->streams, request, error);
}

/* Tells the plan of a table set which tables the set has had. */
static json_t *list_known_tables(WorkerRequests *requests, const json_t *request, GError **error)
{
    return store_get_json(requests->store,
                          "SELECT tidemark.table_set_list_known(collection) FROM tidemark.lease_require($1, $2)",
                          DB_ARGS(json_int(request, "run"), json_int(request, "token")), error);
}

/* Gives a batch of a table set the definitions and the checkpoints of its tables. */
static json_t *describe_tables(WorkerRequests *requests, const json_t *request, GError **error)
{
    return store_get_json(requests->store, "SELECT tidemark.table_set_describe($1, $2, $3)",
                          DB_ARGS(json_int(request, "run"), json_int(request, "token"), json_get(request, "tables")),
                          error);
}

/* Commits the checkpoints of some tables of a set, whose receipts show that they have landed. */
static json_t *record_tables(WorkerRequests *requests, const json_t *request, GError **error)
{
    const DbArg *args = DB_ARGS(json_int(request, "run"), json_int(request, "token"), json_int(request, "landed_run"),
                                json_get(request, "tables"));
    if (!store_exec(requests->store, "SELECT tidemark.table_set_record($1, $2, $3, $4)", args, error))
        return NULL;
    return json_object();
}

/* Notes which tables of a set have failed under `land: each`, and that all others are up to date. */
static json_t *record_failures(WorkerRequests *requests, const json_t *request, GError **error)
{
    const DbArg *args = DB_ARGS(json_int(request, "run"), json_int(request, "token"), json_get(request, "failures"));
    if (!store_exec(requests->store, "SELECT tidemark.set_status_record_failures($1, $2, $3)", args, error))
        return NULL;
    return json_object();
}

/* Records what a run is doing with its replication slot. */
static json_t *note_replication_slot(WorkerRequests *requests, const json_t *request, GError **error)
{
    const DbArg *args = DB_ARGS(json_int(request, "run"), json_int(request, "token"), json_int(request, "version"),
                                json_text(request, "name"), json_text(request, "step"));
    if (!store_exec(requests->store, "SELECT tidemark.replication_slot_note($1, $2, $3, $4, $5)", args, error))
        return NULL;
    return json_object();
}

static const struct {
    const char *kind;
    json_t *(*answer)(WorkerRequests *requests, const json_t *request, GError **error);
} KINDS[] = {
    {.kind = "spend", .answer = spend_budget},       {.kind = "throttle", .answer = throttle_connection},
    {.kind = "claim", .answer = claim_token},        {.kind = "store", .answer = store_token},
    {.kind = "deliver", .answer = deliver_piece},    {.kind = "describe", .answer = describe_tables},
    {.kind = "record", .answer = record_tables},     {.kind = "known", .answer = list_known_tables},
    {.kind = "failures", .answer = record_failures}, {.kind = "slot", .answer = note_replication_slot},
};

json_t *worker_requests_answer(void *context, const json_t *request, GError **error)
{
    WorkerRequests *requests = context;
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (json_text_is(request, "kind", KINDS[i].kind))
            return KINDS[i].answer(requests, request, error);

    error_set(error, ERROR_PERMANENT, "the coordinator does not know that kind of question");
    return NULL;
}

bool worker_requests_await_token(const WorkerRequests *requests)
{
    json_each_member (token_id, allowed_ms, requests->renewals)
        if (clock_now_ms() - json_integer_value(allowed_ms) < WIRE_SHIELD_MS)
            return true;
    return false;
}

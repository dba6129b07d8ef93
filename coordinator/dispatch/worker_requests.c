#include "coordinator/dispatch/worker_requests.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/protocol/wire.h"

struct WorkerRequests {
    Store *store;
    Streams *streams;
    json_t *renewals; /* {grant: when it was allowed} */
};

WorkerRequests *broker_new(Store *store, Streams *streams)
{
    WorkerRequests *broker = g_new(WorkerRequests, 1);
    *broker = (WorkerRequests){store, streams, json_object()};
    return broker;
}

void broker_free(WorkerRequests *broker)
{
    json_decref(broker->renewals);
    g_free(broker);
}

static json_t *spend(WorkerRequests *broker, const json_t *question, GError **error)
{
    return store_get_json(broker->store, "SELECT tidemark.budget_spend($1, $2, $3, $4)",
                          DB_ARGS(json_text(question, "connection"), json_int(question, "interval_us"),
                                  json_int(question, "burst"), json_get(question, "patience_ms")),
                          error);
}

static json_t *throttle(WorkerRequests *broker, const json_t *question, GError **error)
{
    const char *connection = json_text(question, "connection");
    if (!store_exec(broker->store, "SELECT tidemark.budget_throttle($1, $2)",
                    DB_ARGS(connection, json_get(question, "wait_ms")), error))
        return NULL;
    log_info("%s is throttled: %s", connection, json_text(question, "reason") ?: "");
    return json_object();
}

static json_t *claim(WorkerRequests *broker, const json_t *question, GError **error)
{
    const char *grant = json_text(question, "grant");
    json_t *answer = store_get_json(
        broker->store, "SELECT tidemark.token_claim($1, $2, $3, $4)",
        DB_ARGS(grant, json_text(question, "renewer"), json_int(question, "refused"), WIRE_SHIELD_MS), error);
    /* A token under a key that is lost is as good as none: its holder finds it empty, and has it renewed. */
    json_auto_t *entry = json_get(answer, "sealed") ? store_open_entry(broker->store, answer, NULL) : NULL;
    json_object_del(answer, "sealed");
    json_object_set(answer, "token", json_get(entry, "settings"));
    if (json_text_is(answer, "state", "renew")) {
        json_object_set_new(broker->renewals, grant, json_integer(clock_now_ms()));
        json_object_set_new(answer, "shields", json_true());
    }
    return answer;
}

static json_t *store_token(WorkerRequests *broker, const json_t *question, GError **error)
{
    const char *grant = json_text(question, "grant");
    json_auto_t *entry =
        json_get(question, "token") ? json_pack("{sO}", "settings", json_get(question, "token")) : NULL;
    g_autofree char *label = g_strconcat("token ", grant, NULL);
    json_auto_t *sealed = entry ? store_seal(broker->store, label, entry) : NULL;
    if (!store_exec(broker->store, "SELECT tidemark.token_store($1, $2, $3, $4, $5)",
                    DB_ARGS(grant, json_text(question, "renewer"), json_int(question, "version"), sealed,
                            json_int(question, "lifetime_ms")),
                    error))
        return NULL;
    json_object_del(broker->renewals, grant);
    return json_object();
}

static json_t *deliver(WorkerRequests *broker, const json_t *question, GError **error)
{
    return streams_deliver(broker->streams, question, error);
}

static const struct {
    const char *kind;
    json_t *(*answer)(WorkerRequests *broker, const json_t *question, GError **error);
} KINDS[] = {{"spend", spend}, {"throttle", throttle}, {"claim", claim}, {"store", store_token}, {"deliver", deliver}};

json_t *broker_answer(void *broker, const json_t *question, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (json_text_is(question, "kind", KINDS[i].kind))
            return KINDS[i].answer(broker, question, error);
    error_set(error, ERROR_PERMANENT, "the coordinator does not know that kind of question");
    return NULL;
}

bool broker_is_idle(const WorkerRequests *broker)
{
    json_each_member (grant, allowed_ms, broker->renewals)
        if (clock_now_ms() - json_integer_value(allowed_ms) < WIRE_SHIELD_MS)
            return false;
    return true;
}

#include "coordinator/background/subscriptions.h"

#include "common/base/clock.h"
#include "coordinator/dispatch/run_log.h"

enum {
    POLL_MS = 1000,
    TASK_TIMEOUT_MS = 25 * 1000,
    CLAIM_MS = 2 * TASK_TIMEOUT_MS, /* a task may wait for a slot as long as it may run */
};

/* A row of tidemark.subscription_claim(). For a subscription that exists, the row also has {label, sealed}. */
typedef struct {
    char *collection;
    SubscriptionVerb verb;
    json_t *sealed_context; /* for a new subscription, from tidemark.collection_brief(); otherwise NULL */
} Claim;

static const Member CLAIM_MEMBERS[] = {
    {"collection", MEMBER_TEXT(Claim, collection), .is_required = true},
    {"verb", MEMBER_CHOICE(Claim, verb, SUBSCRIPTION_VERB_NAMES), .is_required = true},
    {"brief", MEMBER_OBJECT(Claim, sealed_context)},
    {},
};
static const Codec CLAIM_CODEC = {.name = "a subscription's claim", .size = sizeof(Claim), .members = CLAIM_MEMBERS};

/* Has the subscription tried again in a minute. The database forgets one that keeps failing. */
static void store_failure(Store *store, const char *collection)
{
    store_exec(store, "SELECT tidemark.subscription_fail($1)", DB_ARGS(collection), NULL);
}

/* Stores a subscription that has been created or renewed. `result` is the connector's. */
static void store_subscription(Store *store, const TaskRequest *request, const json_t *result)
{
    const char *collection = request->run->collection->name;
    json_auto_t *entry = task_request_to_json(request);
    json_object_set(entry, "last", (json_t *)result);

    g_autofree char *label = g_strdup_printf("subscription \"%s\"", collection);
    json_auto_t *sealed = store_seal(store, label, entry);
    store_exec(store, "SELECT tidemark.subscription_store($1, $2, $3)",
               DB_ARGS(collection, sealed, json_int(result, "renew_ms")), NULL);
}

/* If the collection still wants a subscription, the next claim creates a new one. */
static void forget_subscription(Store *store, const char *collection)
{
    store_exec(store, "SELECT tidemark.subscription_store($1, NULL, 0)", DB_ARGS(collection), NULL);
}

/* The OneOffHandler of a subscription's task. */
static void store_outcome(void *context, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    const Services *services = context;
    const char *collection = request->run->collection->name;
    SubscriptionVerb verb = request->subscription.verb;
    if (error)
        run_log(request->run, NULL, LOG_WARN, "could not %s: %s", SUBSCRIPTION_VERB_NAMES[verb], error->message);

    /* ERROR_EXPIRED means that the source no longer has the subscription, so trying again would not help. */
    if (error && !error_is(error, ERROR_EXPIRED))
        store_failure(services->store, collection);
    else if (!result || verb == SUBSCRIPTION_CANCEL)
        forget_subscription(services->store, collection);
    else
        store_subscription(services->store, request, result->json);
}

/* Returns a request with the collection's present settings, or NULL if those cannot be opened. */
static TaskRequest *make_first_request(const Store *store, const json_t *sealed_context)
{
    RunContext *run = store_open_run_context(store, sealed_context, NULL);
    if (!run)
        return NULL;
    return task_request_new(TASK_SUBSCRIBE, run);
}

/* Returns the request that store_subscription() has sealed in `row`, or NULL if it cannot be opened. */
static TaskRequest *open_stored_request(const Store *store, const json_t *row)
{
    json_auto_t *entry = store_open_entry(store, row, NULL);
    if (!entry)
        return NULL;
    return task_request_from_json(entry, NULL);
}

/* Queues the task for one row of tidemark.subscription_claim(). */
static void queue_task(Services *services, const json_t *row)
{
    Claim *claim = codec_decode(&CLAIM_CODEC, row, NULL);
    if (!claim)
        return;

    TaskRequest *request;
    if (claim->sealed_context)
        request = make_first_request(services->store, claim->sealed_context);
    else
        request = open_stored_request(services->store, row);

    if (request) {
        request->subscription.verb = claim->verb;
        one_off_tasks_add(services->one_off_tasks, request, TASK_TIMEOUT_MS, store_outcome, services);
    } else {
        store_failure(services->store, claim->collection);
    }
    codec_free(&CLAIM_CODEC, claim);
}

void subscriptions_serve(Services *services)
{
    /* A claim keeps other coordinators from a subscription for a while, so we make none while we have no free slot. */
    if (clock_now_ms() < services->next_subscriptions_poll_ms || !fleet_find_free_worker(services->fleet, NULL))
        return;
    services->next_subscriptions_poll_ms = clock_now_ms() + POLL_MS;

    json_auto_t *due = store_get_json(services->store, "SELECT jsonb_agg(due) FROM tidemark.subscription_claim($1) due",
                                      DB_ARGS(CLAIM_MS), NULL);
    if (!due)
        return;

    json_each (row, due)
        queue_task(services, row);
}

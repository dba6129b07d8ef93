#include "coordinator/background/subscriptions.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/log.h"

enum { POLL_MS = 1000, ERRAND_TIMEOUT_MS = 25 * 1000 };

/* The whole order is kept, since undoing it needs settings that may be gone by then. */
static void note_outcome(void *context, const json_t *order, const json_t *result, const GError *error)
{
    Store *store = ((Services *)context)->store;
    const char *name = json_text(json_get(order, "collection"), "name");
    if (error)
        log_about(order, LOG_WARN, "could not %s: %s", json_text(order, "verb"), error->message);
    if (error && !error_is(error, ERROR_EXPIRED)) {
        store_exec(store, "SELECT tidemark.subscription_fail($1)", DB_ARGS(name), NULL);
        return;
    }
    json_auto_t *entry = json_copy((json_t *)order);
    json_object_set(entry, "last", (json_t *)result);
    g_autofree char *label = g_strdup_printf("subscription \"%s\"", name);
    json_auto_t *sealed =
        result && !json_text_is(order, "verb", "unsubscribe") ? store_seal(store, label, entry) : NULL;
    store_exec(store, "SELECT tidemark.subscription_store($1, $2, $3)",
               DB_ARGS(name, sealed, json_int(result, "renew_ms")), NULL);
}

void subscriptions_serve(Services *services)
{
    if (clock_now_ms() < services->next_subscription_ms || !fleet_find_free_worker(services->fleet, NULL))
        return;
    services->next_subscription_ms = clock_now_ms() + POLL_MS;
    Store *store = services->store;
    json_auto_t *due = store_get_json(store, "SELECT jsonb_agg(due) FROM tidemark.subscription_claim($1) due",
                                      DB_ARGS(2L * ERRAND_TIMEOUT_MS), NULL);
    json_each (claim, due) {
        json_t *brief = json_get(claim, "brief");
        json_t *order = !brief                                   ? store_open_entry(store, claim, NULL)
                        : store_unseal_brief(store, brief, NULL) ? json_incref(brief)
                                                                 : NULL;
        if (json_object_update_new(order, json_pack("{ss sO}", "kind", "subscribe", "verb", json_get(claim, "verb"))) ==
            0)
            one_off_tasks_add(services->errands, order, ERRAND_TIMEOUT_MS, note_outcome, services);
        else
            store_exec(store, "SELECT tidemark.subscription_fail($1)", DB_ARGS(json_text(claim, "collection")), NULL);
    }
}

#include "coordinator/methods/methods.h"

enum { ERRAND_TIMEOUT_MS = 25 * 1000 };

const RpcMethod *const METHODS[] = {CONFIG_METHODS, RUN_METHODS, SCHEDULE_METHODS, CHECKPOINT_METHODS, NULL};

json_t *method_get_one(Services *services, const char *sql, const DbArg *args, const json_t *params, const char *kind,
                       GError **error)
{
    json_t *found = store_get_json(services->store, sql, args, error);
    if (!json_is_null(found))
        return found;
    g_autofree char *quoted = json_format(json_get(params, kind));
    error_set(error, ERROR_CONFIG, "there is no %s %s", kind, quoted);
    return NULL;
}

json_t *method_wrap(const char *key, json_t *value)
{
    return value ? json_pack("{so}", key, value) : NULL;
}

json_t *method_order_for(Services *services, const json_t *params, const char *kind, GError **error)
{
    json_auto_t *order = method_get_one(services, "SELECT tidemark.collection_brief($1)",
                                        DB_ARGS(json_text(params, "collection")), params, "collection", error);
    if (!order || !store_unseal_brief(services->store, order, error))
        return NULL;
    json_object_set_new(order, "kind", json_string(kind));
    return g_steal_pointer(&order);
}

static void finish_errand(void *call, const json_t *order, const json_t *result, const GError *error)
{
    rpc_call_finish(call, result, error);
}

json_t *method_run_errand(Services *services, json_t *order, const json_t *params, RpcCall *call)
{
    json_object_set(order, "limit", json_get(params, "limit"));
    if (order)
        errands_add(services->errands, order, ERRAND_TIMEOUT_MS, finish_errand, call);
    return NULL;
}

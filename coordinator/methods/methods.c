#include "coordinator/methods/methods.h"
#include "common/config/description.h"

enum { ERRAND_TIMEOUT_MS = 25 * 1000 };

const RpcMethod *const METHODS[] = {CONFIG_METHODS, RUN_METHODS, DETAIL_METHODS, SCHEDULE_METHODS, CHECKPOINT_METHODS,
                                    LIVE_METHODS,   NULL};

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

/* A command that has started its own workers knows their connectors before they have joined. */
json_t *method_parse_config(const Services *services, const json_t *params, const json_t *first_names, GError **error)
{
    json_auto_t *catalog = fleet_describe_connectors(services->fleet);
    json_array_extend(json_get(catalog, "descriptions"), json_get(params, "connectors"));
    g_autoptr(GPtrArray) specs = description_gather(services->connector_specs, json_get(catalog, "descriptions"));
    return config_parse(json_get(params, "config"), &(ConfigContext){specs, json_get(params, "secrets"), first_names},
                        error);
}

static json_t *order_from_file(Services *services, const json_t *params, const char *kind, GError **error)
{
    json_auto_t *config = method_parse_config(services, params, NULL, error);
    const char *collection = json_text(params, "collection");
    const char *source =
        json_text(json_get(json_get(json_get(config, "collections"), collection ?: ""), "settings"), "source");
    const char *connection = json_text(params, "connection") ?: source ?: "local";
    return config ? config_order(config, kind, connection, collection, error) : NULL;
}

json_t *method_order_for(Services *services, const json_t *params, const char *kind, GError **error)
{
    if (json_get(params, "config"))
        return order_from_file(services, params, kind, error);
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
        one_off_tasks_add(services->errands, order, ERRAND_TIMEOUT_MS, finish_errand, call);
    return NULL;
}

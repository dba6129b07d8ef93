#include "coordinator/methods/methods.h"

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

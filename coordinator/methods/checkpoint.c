/* The methods that read and move checkpoints. */
#include "coordinator/methods/checkpoint.sql.h"
#include "coordinator/methods/methods.h"

static json_t *checkpoint_get(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_get_one(services, SQL_GET_CHECKPOINT, DB_ARGS(json_text(params, "collection")), params, "collection",
                          error);
}

static json_t *checkpoint_history(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return method_wrap("checkpoints",
                       method_get_one(services, SQL_LIST_CHECKPOINTS,
                                      DB_ARGS(json_text(params, "collection"), json_int(params, "limit")), params,
                                      "collection", error));
}

static bool holds_real(const json_t *value)
{
    json_each (item, value)
        if (holds_real(item))
            return true;
    json_each_member (key, member, value)
        if (holds_real(member))
            return true;
    return json_is_real(value);
}

/* A misspelt field would otherwise mean "no position", and reload the collection without a word. */
static bool check_positions(const json_t *positions, const json_t *fields, GError **error)
{
    if (!json_object_size(positions))
        return fail(error, ERROR_CONFIG, "the value must give each watermark field a position, as FIELD=VALUE");
    json_each_member (field, position, positions) {
        g_autofree char *hint = settings_suggest(field, fields);
        if (!json_has_text(fields, field))
            return fail(error, ERROR_CONFIG, "\"%s\" is not a watermark field of this collection. %s", field, hint);
    }
    return true;
}

/* For a watermark collection, the value may also be just {FIELD: VALUE}, or {"watermark": VALUE}. */
static json_t *complete_checkpoint(Services *services, const json_t *params, GError **error)
{
    json_auto_t *value = json_deep_copy(json_get(params, "value"));
    if (holds_real(value)) {
        error_set(error, ERROR_CONFIG, "a decimal in a checkpoint must be a string, so that it stays exact");
        return NULL;
    }
    json_auto_t *collection = method_get_one(services, "SELECT tidemark.collection_describe($1)",
                                             DB_ARGS(json_text(params, "collection")), params, "collection", error);
    if (!collection || !store_unseal(services->store, collection, NULL, error))
        return NULL;
    const json_t *fields = json_get(json_get(collection, "settings"), "watermark");
    json_t *given = json_get(value, "watermark");
    if (!given && !json_array_size(fields))
        return g_steal_pointer(&value);

    if (!given)
        value = json_pack("{so}", "watermark", value);
    else if (!json_is_object(given) && json_array_size(fields) == 1)
        json_object_set_new(value, "watermark", json_pack("{sO}", json_string_value(json_array_get(fields, 0)), given));
    return check_positions(json_get(value, "watermark"), fields, error) ? g_steal_pointer(&value) : NULL;
}

static json_t *checkpoint_move(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *value = json_get(params, "value") ? complete_checkpoint(services, params, error) : NULL;
    if ((json_get(params, "value") && !value) || !store_exec(services->store, "SELECT tidemark.checkpoint_set($1, $2)",
                                                             DB_ARGS(json_text(params, "collection"), value), error))
        return NULL;
    return checkpoint_get(services, params, call, error);
}

/* clang-format off */
const RpcMethod CHECKPOINT_METHODS[] = {
    {"checkpoint.get", "Returns the checkpoint: `value`, `run_id` and `committed_at`.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", checkpoint_get},
    {"checkpoint.history", "Returns `checkpoints`, the current one and those before it.",
     PARAMS(PARAM_COLLECTION, PARAM_LIMIT), "{'collection': 'orders'}", checkpoint_history},
    {"checkpoint.set", "Moves the checkpoint. Refused while the lease is held.",
     PARAMS(PARAM_COLLECTION,
            {"value", SETTING_OBJECT, .required = true, .help = "As `{\"watermark\": {FIELD: VALUE}}`."}),
     "{'collection': 'orders', 'value': {'watermark': {'id': 1000}}}", checkpoint_move},
    {"checkpoint.reset", "Removes the checkpoint, so that the next run reads everything.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", checkpoint_move},
    {},
};
/* clang-format on */

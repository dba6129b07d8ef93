/* The methods that read and move checkpoints. */
#include "coordinator/methods/checkpoint.sql.h"
#include "coordinator/methods/methods.h"

static json_t *get_checkpoint(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const char *collection = json_text(params, "collection");
    return method_get_one(services, SQL_GET_CHECKPOINT, DB_ARGS(collection), params, "collection", error);
}

static json_t *list_checkpoints(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const char *collection = json_text(params, "collection");
    int64_t limit = json_int(params, "limit");
    json_t *checkpoints =
        method_get_one(services, SQL_LIST_CHECKPOINTS, DB_ARGS(collection, limit), params, "collection", error);
    return method_wrap("checkpoints", checkpoints);
}

/* Whether there is a number with a fraction or an exponent anywhere in `value`. Parsing may have rounded such
 * a number. */
static bool contains_decimal(const json_t *value)
{
    if (json_is_array(value)) {
        json_each (item, value)
            if (contains_decimal(item))
                return true;
    } else if (json_is_object(value)) {
        json_each_member (key, member, value)
            if (contains_decimal(member))
                return true;
    }
    return json_is_real(value);
}

/* Checks that `positions` is {FIELD: VALUE}, with only the collection's watermark `fields`. A misspelt field would
 * otherwise mean "no position", and have the collection read again in full without a word. */
static bool check_positions(const json_t *positions, const Names *fields, GError **error)
{
    if (json_object_size(positions) == 0)
        return fail(error, ERROR_CONFIG, "the value must give each watermark field a position, as FIELD=VALUE");

    json_each_member (field, position, positions) {
        if (!json_has_text(fields, field)) {
            g_autofree char *hint = suggest_known_name(field, fields);
            return fail(error, ERROR_CONFIG, "\"%s\" is not a watermark field of this collection. %s", field, hint);
        }
    }
    return true;
}

/* Returns a new checkpoint for a value that the user may have given in a short form. `fields` are the collection's
 * watermark fields, or NULL. If they are just `id`, then both {"id": 7} and {"watermark": 7} stand for
 * {"watermark": {"id": 7}}. */
static json_t *expand_short_form(const json_t *value, const Names *fields)
{
    json_t *checkpoint = json_deep_copy(value);
    json_t *watermark = json_get(checkpoint, "watermark");

    if (!watermark && json_array_size(fields) > 0)
        return json_pack("{so}", "watermark", checkpoint);

    if (watermark && !json_is_object(watermark) && json_array_size(fields) == 1) {
        const char *field = json_string_value(json_array_get(fields, 0));
        json_object_set_new(checkpoint, "watermark", json_pack("{sO}", field, watermark));
    }
    return checkpoint;
}

/* Checks the parameter `value` against its collection, and returns the new checkpoint that it stands for. */
static json_t *parse_checkpoint(Services *services, const json_t *params, GError **error)
{
    const json_t *value = json_get(params, "value");
    if (contains_decimal(value)) {
        error_set(error, ERROR_CONFIG, "a decimal in a checkpoint must be a string, so that it stays exact");
        return NULL;
    }

    g_autoptr(Collection) collection = method_open_collection(services, params, error);
    if (!collection)
        return NULL;

    /* A checkpoint without watermarks is a connector's own state, which we cannot check. */
    json_auto_t *checkpoint = expand_short_form(value, collection->watermark);
    const json_t *positions = json_get(checkpoint, "watermark");
    if (positions && !check_positions(positions, collection->watermark, error))
        return NULL;
    return g_steal_pointer(&checkpoint);
}

/* Stores `checkpoint`, or removes the collection's if that is NULL. Returns what checkpoint.get then gives. */
static json_t *store_checkpoint(Services *services, const json_t *params, const json_t *checkpoint, GError **error)
{
    const char *collection = json_text(params, "collection");
    if (!store_exec(services->store, "SELECT tidemark.table_set_set_checkpoint($1, $2)",
                    DB_ARGS(collection, checkpoint), error))
        return NULL;
    return get_checkpoint(services, params, NULL, error);
}

static json_t *set_checkpoint(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *checkpoint = parse_checkpoint(services, params, error);
    if (!checkpoint)
        return NULL;
    return store_checkpoint(services, params, checkpoint, error);
}

static json_t *reset_checkpoint(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return store_checkpoint(services, params, NULL, error);
}

/* clang-format off */
const RpcMethod CHECKPOINT_METHODS[] = {
    {"checkpoint.get", "Returns the checkpoint: `value`, `run_id` and `committed_at`.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", get_checkpoint},
    {"checkpoint.history", "Returns `checkpoints`, the current one and those before it.",
     PARAMS(PARAM_COLLECTION, PARAM_LIMIT), "{'collection': 'orders'}", list_checkpoints},
    {"checkpoint.set", "Moves the checkpoint. Refused while the lease is held.",
     PARAMS(PARAM_COLLECTION,
            {"value", SETTING_OBJECT, .required = true, .help = "As `{\"watermark\": {FIELD: VALUE}}`."}),
     "{'collection': 'orders', 'value': {'watermark': {'id': 1000}}}", set_checkpoint},
    {"checkpoint.reset", "Removes the checkpoint, so that the next run reads everything.",
     PARAMS(PARAM_COLLECTION), "{'collection': 'orders'}", reset_checkpoint},
    {},
};
/* clang-format on */

#include "worker/connectors/postgres/context.h"

/* Sets a member of `object` to `text`, unless that is NULL. */
static void put_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_string(text));
}

/* Sets a member of `object` to a copy of `array`, unless that is NULL. */
static void put_array(json_t *object, const char *key, const json_t *array)
{
    if (array)
        json_object_set_new(object, key, json_deep_copy(array));
}

static json_t *storage_to_json(const TableStorage *storage)
{
    json_t *json = json_object();
    json_object_set_new(json, "id", json_integer(storage->id));
    json_object_set_new(json, "may_have_children", json_boolean(storage->may_have_children));
    put_array(json, "partitions", storage->partitions);
    return json;
}

static TableStorage storage_from_json(const json_t *json)
{
    return (TableStorage){
        .id = json_int(json, "id"),
        .may_have_children = json_flag(json, "may_have_children"),
        .partitions = json_get(json, "partitions"),
    };
}

json_t *postgres_context_to_json(const PostgresContext *context)
{
    json_t *json = json_object();

    put_text(json, "table", context->table);
    put_array(json, "columns", context->columns);
    put_array(json, "column_numbers", context->column_numbers);
    put_text(json, "shape", context->shape);
    json_object_set_new(json, "binary", json_boolean(context->is_binary));
    json_object_set_new(json, "row_security", json_boolean(context->has_row_security));

    put_text(json, "filter", context->filter);
    put_array(json, "watermarks", context->watermarks);
    put_text(json, "checksums", context->checksums);

    if (context->snapshot_id) {
        json_t *snapshot = json_object();
        put_text(snapshot, "id", context->snapshot_id);
        put_text(snapshot, "holder", context->snapshot_holder);
        json_object_set_new(json, "snapshot", snapshot);
    }

    if (context->is_table)
        json_object_set_new(json, "storage", storage_to_json(&context->storage));
    json_object_set_new(json, "may_gain_partitions", json_boolean(context->may_gain_partitions));
    put_array(json, "nullable_key", context->nullable_key);
    if (context->life.started)
        json_object_set_new(json, "life", server_life_to_json(context->life));

    json_object_set_new(json, "needs_mark", json_boolean(context->needs_mark));
    json_object_set_new(json, "reads_log", json_boolean(context->reads_log));
    return json;
}

PostgresContext postgres_context_from_json(const json_t *json)
{
    const json_t *snapshot = json_get(json, "snapshot");
    const json_t *storage = json_get(json, "storage");
    return (PostgresContext){
        .table = json_text(json, "table"),
        .columns = json_get(json, "columns"),
        .column_numbers = json_get(json, "column_numbers"),
        .shape = json_text(json, "shape"),
        .is_binary = json_flag(json, "binary"),
        .has_row_security = json_flag(json, "row_security"),
        .filter = json_text(json, "filter"),
        .watermarks = json_get(json, "watermarks"),
        .checksums = json_text(json, "checksums"),
        .snapshot_id = json_text(snapshot, "id"),
        .snapshot_holder = json_text(snapshot, "holder"),
        .is_table = storage != NULL,
        .storage = storage_from_json(storage),
        .may_gain_partitions = json_flag(json, "may_gain_partitions"),
        .nullable_key = json_get(json, "nullable_key"),
        .life = server_life_from_json(json_get(json, "life")),
        .needs_mark = json_flag(json, "needs_mark"),
        .reads_log = json_flag(json, "reads_log"),
        .log_plan = json_get(json, "log"),
    };
}

json_t *postgres_batch_spec_to_json(const PostgresBatchSpec *spec)
{
    json_t *json = json_object();
    put_text(json, "where", spec->where);
    if (spec->leaves_mark)
        json_object_set_new(json, "leaves_mark", json_true());
    if (spec->reads_slot)
        json_object_set_new(json, "reads_slot", json_true());
    if (spec->lists_states)
        json_object_set_new(json, "lists_states", json_true());
    if (spec->may_be_rewritten)
        json_object_set_new(json, "may_be_rewritten", json_true());
    put_array(json, "former_names", spec->former_names);
    return json;
}

PostgresBatchSpec postgres_batch_spec_from_json(const json_t *json)
{
    return (PostgresBatchSpec){
        .where = json_text(json, "where"),
        .leaves_mark = json_flag(json, "leaves_mark"),
        .reads_slot = json_flag(json, "reads_slot"),
        .lists_states = json_flag(json, "lists_states"),
        .may_be_rewritten = json_flag(json, "may_be_rewritten"),
        .former_names = json_get(json, "former_names"),
    };
}

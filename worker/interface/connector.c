#include "worker/interface/connector.h"

#include "common/base/redact.h"
#include "common/base/secret.h"
#include "common/config/mask.h"

Plan *source_new_plan(const ConnectorContext *source)
{
    Plan *plan = plan_new();
    plan->accumulator = accumulator_new();
    plan->is_incremental = json_array_size(json_get(source->settings, "watermark")) > 0;
    plan_add_stream(plan, NULL);
    return plan;
}

void plan_expect_tombstones(Plan *plan, const ConnectorContext *source, const char *field)
{
    if (collection_is_keyed(source->collection, json_array_size(plan_stream(plan)->key) > 0))
        plan_set_tombstones(plan, field);
}

void plan_set_tombstones(Plan *plan, const char *field)
{
    Stream *stream = plan_stream(plan);

    /* This is a match, as match.h reads it: {["field"]: {present: true}}. */
    g_autofree char *path = g_strdup_printf("[\"%s\"]", field ?: ROW_TOMBSTONE);
    json_replace(&stream->tombstones, json_pack("{s{sb}}", path, "present", true));
    g_free(stream->tombstone_field);
    stream->tombstone_field = g_strdup(field);
}

void connector_fold_watermarks(const ConnectorContext *source, Accumulator *accumulator, const Row *row)
{
    if (!row->watermarks)
        return;

    json_each (field, source->collection->watermark)
        if (row->watermarks[field_index])
            accumulator_raise_watermark(accumulator, json_string_value(field), row->watermarks[field_index]);
}

json_t *connector_list_tables(const json_t *tables)
{
    if (!tables)
        return NULL;

    json_t *found = json_array();
    json_each_member (name, entry, tables) {
        json_t *table = json_pack("{ss ss s{ss}}", "label", name, "name", name, "settings", "table", name);
        json_array_append_new(found, table);
    }
    return found;
}

bool connector_drop_row(Batch *batch, const Row *row, GError **error)
{
    return true;
}

bool source_restart_if_changed(const ConnectorContext *source, Plan *plan, const char *definition, const char *notice)
{
    enum { KEPT_DIGITS = 16 };
    g_autofree char *whole_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, definition, -1);
    g_autofree char *hash = g_strndup(whole_hash, KEPT_DIGITS);
    json_object_set_new(plan->accumulator->state, "source", json_string(hash));

    /* A checkpoint that an operator has set has no hash, and is trusted. */
    bool has_changed = json_get(source->checkpoint, "source") && !json_text_is(source->checkpoint, "source", hash);
    plan->ignores_checkpoint |= has_changed;
    if (has_changed)
        json_array_append_new(plan->notices, json_string(notice));
    return has_changed;
}

bool source_check_columns(const ConnectorContext *source, const Names *all, const Names *kept, const char *pseudo,
                          GError **error)
{
    const Collection *collection = source->collection;
    if (!json_array_size(kept)) {
        const char *setting = json_get(source->settings, "query") ? "query" : "table";
        return fail_setting(error, setting, "has no column to read");
    }

    if (!settings_check_names(collection->exclude, "exclude", all, NULL, error))
        return false;
    if (!settings_check_names(collection->key, "key", kept, NULL, error))
        return false;
    if (!settings_check_names(collection_source_key(collection), "into.key", kept, NULL, error))
        return false;
    return settings_check_names(collection->watermark, "watermark", kept, pseudo, error);
}

int64_t source_silence_ms(const ConnectorContext *source)
{
    int64_t silence_ms = json_int(source->connection, "silence");
    if (!source->collection)
        return silence_ms;
    return MIN(silence_ms, source->collection->timeout_ms * 3 / 4);
}

json_t *source_seal(const ConnectorContext *source, const char *text, Sealing sealing)
{
    json_auto_t *plain = json_string(text);

    /* A page's token or a connector's position may be a row's value, and so one that is masked. */
    bool may_be_private = source->collection && collection_has_masks(source->collection);
    if (sealing == SEAL_IF_SECRET && !may_be_private) {
        g_autofree char *redacted = redact(text);
        if (g_strcmp0(redacted, text) == 0)
            return g_steal_pointer(&plain);
    }

    g_autofree char *sealed = secret_seal(source->state_key, "state", plain);
    return json_pack("{ss}", "sealed", sealed);
}

char *source_unseal(const ConnectorContext *source, const json_t *kept, GError **error)
{
    const char *sealed = json_text(kept, "sealed");
    char *text = NULL;
    if (sealed) {
        json_auto_t *opened = secret_open(source->state_key, "state", sealed, NULL);
        text = json_scalar_text(opened);
    } else {
        text = json_scalar_text(kept);
    }

    if (!text)
        error_set(error, ERROR_PERMANENT,
                  "the checkpoint cannot be read, as when TIDEMARK_SECRET_KEY was lost. Start afresh with tidemark run "
                  "--full");
    return text;
}

#include "worker/interface/connector.h"

#include "common/base/redact.h"
#include "common/base/secret.h"
#include "common/config/route_settings.h"
#include "common/protocol/accumulator.h"

Plan plan_new(const ConnectorContext *source)
{
    return (Plan){.batches = json_array(),
                  .context = json_object(),
                  .accumulator = json_object(),
                  .notices = json_array(),
                  .incremental = json_array_size(json_get(source->settings, "watermark")) > 0,
                  .columns = json_array(),
                  .declared = json_array(),
                  .derived = json_array(),
                  .pushed = json_array(),
                  .key = json_array()};
}

void plan_clear(Plan *plan)
{
    json_decref(plan->batches);
    json_decref(plan->context);
    json_decref(plan->accumulator);
    json_decref(plan->notices);
    json_decref(plan->columns);
    json_decref(plan->declared);
    json_decref(plan->derived);
    json_decref(plan->signatures);
    json_decref(plan->key);
    json_decref(plan->pushed);
    json_decref(plan->tombstones);
    json_decref(plan->column_ids);
    g_free(plan->origin);
}

void plan_expect_tombstones(Plan *plan, const ConnectorContext *source, const char *field)
{
    g_autofree char *path = g_strdup_printf("[\"%s\"]", field ?: ROW_TOMBSTONE);
    if (into_is_keyed(source->settings, json_array_size(plan->key)))
        plan->tombstones = json_pack("{s{sb}}", path, "present", true);
}

void connector_fold_watermarks(const ConnectorContext *source, json_t *accumulator, const Row *row)
{
    if (!row->watermarks)
        return;
    const json_t *fields = json_get(source->settings, "watermark");
    json_each (field, fields)
        if (row->watermarks[field_index])
            accumulator_raise_watermark(accumulator, json_string_value(field), row->watermarks[field_index]);
}

json_t *connector_list_tables(const json_t *tables)
{
    json_t *found = tables ? json_array() : NULL;
    json_each_member (name, entry, tables)
        json_array_append_new(found,
                              json_pack("{ss ss s{ss}}", "label", name, "name", name, "settings", "table", name));
    return found;
}

bool connector_drop_row(Batch *batch, const Row *row, GError **error)
{
    return true;
}

bool source_restart_if_changed(const ConnectorContext *source, Plan *plan, const char *definition, const char *notice)
{
    enum { KEPT_LENGTH = 16 };
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, definition, -1);
    g_autofree char *kept = g_strndup(hash, KEPT_LENGTH);
    json_object_set_new(accumulator_state(plan->accumulator), "source", json_string(kept));
    plan->restarts = json_get(source->checkpoint, "source") && !json_text_is(source->checkpoint, "source", kept);
    if (plan->restarts)
        json_array_append_new(plan->notices, json_string(notice));
    return plan->restarts;
}

int64_t source_silence_ms(const ConnectorContext *source)
{
    return MIN(json_int(source->connection, "silence"), json_int(source->settings, "timeout") * 3 / 4 ?: INT64_MAX);
}

json_t *source_seal(const ConnectorContext *source, const char *text, bool is_secret)
{
    json_auto_t *plain = json_string(text);
    g_autofree char *redacted = is_secret ? NULL : redact(text);
    if (g_strcmp0(redacted, text) == 0)
        return g_steal_pointer(&plain);
    g_autofree char *sealed = secret_seal(source->state_key, "state", plain);
    return json_pack("{ss}", "sealed", sealed);
}

char *source_unseal(const ConnectorContext *source, const json_t *kept, GError **error)
{
    const char *sealed = json_text(kept, "sealed");
    json_auto_t *opened = sealed ? secret_open(source->state_key, "state", sealed, NULL) : NULL;
    char *text = json_scalar_text(sealed ? opened : kept);
    if (!text)
        error_set(error, ERROR_PERMANENT,
                  "the checkpoint cannot be read, as when TIDEMARK_SECRET_KEY was lost. Start afresh with tidemark run "
                  "--full");
    return text;
}

bool source_check_columns(const ConnectorContext *source, const json_t *all, const json_t *kept, const char *pseudo,
                          GError **error)
{
    const json_t *settings = source->settings;
    if (!json_array_size(kept))
        return fail_setting(error, json_get(settings, "query") ? "query" : "table", "has no column to read");
    return settings_check_names(json_get(settings, "exclude"), "exclude", all, NULL, error) &&
           settings_check_names(json_get(settings, "key"), "key", kept, NULL, error) &&
           settings_check_names(into_source_key(settings), "into.key", kept, NULL, error) &&
           settings_check_names(json_get(settings, "watermark"), "watermark", kept, pseudo, error);
}

#include "worker/connectors/singer_airbyte/stream.h"

#include "common/base/error.h"
#include "common/config/route_settings.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/singer_airbyte/tap.h"
#include "worker/format/json/raw_json.h"

#include <string.h>

enum { MAX_STATE_BYTES = 4 << 20 };

json_t *streams_find_own(const ConnectorContext *source, const json_t *streams, GError **error)
{
    const char *table = json_text(source->settings, "table");
    if (!streams || json_get(streams, table))
        return raw_json_split(json_text(streams, table));
    json_auto_t *known = json_array();
    json_each_member (name, entry, streams)
        json_array_append_new(known, json_string(name));
    g_autofree char *hint = settings_suggest(table, known);
    error_set_setting(error, "table", "names \"%s\", which %s does not have. %s", table, source->name, hint);
    return NULL;
}

json_t *stream_parse(const char *text)
{
    return json_loads(text ?: "", JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
}

/* Only where JSON cannot show the type. Programs often say integer or number of what is neither. */
static const char *find_type(const json_t *property)
{
    if (json_text_is(property, "format", "date-time"))
        return json_text_is(property, "airbyte_type", "timestamp_without_timezone") ? "timestamp without time zone"
                                                                                    : "timestamp with time zone";
    return json_text_is(property, "format", "date")             ? "date"
           : json_text_is(property, "format", "singer.decimal") ? "numeric"
                                                                : NULL;
}

void stream_plan(const ConnectorContext *source, const char *schema, const char *deleted_at, bool is_incremental,
                 Plan *plan)
{
    json_auto_t *parsed = stream_parse(schema);
    json_each_member (name, property, json_get(parsed, "properties"))
        json_array_append_new(plan->declared, json_pack("{ss ss* sb}", "name", name, "type", find_type(property),
                                                        "empty_is_null", find_type(property) != NULL));
    plan->format = ROWS_JSON;
    plan->incremental = plan->repeats = is_incremental;
    plan->restarts = !is_incremental || into_any(source->settings, "mode", "replace");
    plan_expect_tombstones(plan, source, deleted_at);
    json_object_set_new(plan->context, "is_incremental", json_boolean(is_incremental));
    json_object_set_new(plan->context, "is_keyed",
                        json_boolean(into_is_keyed(source->settings, json_array_size(plan->key))));
    json_array_append_new(plan->batches, json_object());
}

bool stream_require_key(const ConnectorContext *source, const json_t *context, const char *has, GError **error)
{
    return json_flag(context, "is_keyed") || !json_flag(context, "is_incremental") ||
           into_any(source->settings, "mode", NULL) ||
           fail_setting(error, "key", "is needed, since the stream %s. Or set into.mode: append, to keep every version",
                        has);
}

char *stream_recall_state(const ConnectorContext *source, const Batch *batch, GError **error)
{
    const json_t *kept = json_get(source->checkpoint, "state");
    char *state =
        kept && json_flag(batch->context, "is_incremental") ? source_unseal(source, kept, error) : g_strdup("");
    tap_redact(state);
    return state;
}

bool stream_keep_state(const ConnectorContext *source, Batch *batch, const char *state, GError **error)
{
    if (!state && !json_get(source->checkpoint, "state") && json_flag(batch->context, "is_incremental") &&
        !json_flag(batch->context, "is_keyed"))
        accumulator_add_notice(batch->accumulator, "The stream has no key and gave no state, so changed and deleted "
                                                   "rows stay. If it is always read whole, set method: full.");
    if (!state || !json_flag(batch->context, "is_incremental"))
        return true;
    if (strlen(state) > MAX_STATE_BYTES || !g_utf8_validate(state, -1, NULL))
        return fail(error, ERROR_PERMANENT, "the program's state is over the limit of 4 MiB, or is not UTF-8");
    return json_object_set_new(accumulator_state(batch->accumulator), "state", source_seal(source, state, true)) == 0;
}

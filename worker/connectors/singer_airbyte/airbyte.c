#include "worker/connectors/singer_airbyte/airbyte.h"

#include "common/base/error.h"
#include "worker/connectors/singer_airbyte/stream.h"
#include "worker/connectors/singer_airbyte/tap.h"
#include "worker/format/json/json_stream.h"
#include "worker/format/json/raw_json.h"

#include <string.h>

static const Setting CONNECTION[] = {TAP_SETTINGS, {}};

/* One run of the program. */
typedef struct {
    Tap *tap;
    json_t *last; /* {member: JSON text} of the last catalog, connectionStatus and state */
    const json_t *stream;
    JsonRecords *records;
    int64_t claimed; /* records, by its states */
    bool is_open, has_failed, has_spoken;
} MessageReader;

static bool is_own(const MessageReader *hearing, const char *name, const char *namespace)
{
    g_autofree char *own = raw_json_unquote(json_text(hearing->stream, "name"));
    g_autofree char *own_namespace = raw_json_unquote(json_text(hearing->stream, "namespace"));
    return g_strcmp0(name, own) == 0 && (!namespace || !own_namespace || strcmp(namespace, own_namespace) == 0);
}

static bool hear_record(MessageReader *hearing, const char *text, GError **error)
{
    json_auto_t *record = raw_json_split(text);
    g_autofree char *name = raw_json_unquote(json_text(record, "stream"));
    g_autofree char *namespace = raw_json_unquote(json_text(record, "namespace"));
    const char *data = json_text(record, "data") ?: "";
    return !hearing->records || !is_own(hearing, name, namespace) ||
           (tap_note_progress(hearing->tap, error) &&
            json_stream_read_record(hearing->records, data, strlen(data), error));
}

static bool is_about_own(const MessageReader *hearing, const json_t *subject)
{
    const json_t *descriptor = json_get(subject, "stream_descriptor");
    return !descriptor || is_own(hearing, json_text(descriptor, "name"), json_text(descriptor, "namespace"));
}

static void hear_state(MessageReader *hearing, const char *text)
{
    json_auto_t *state = stream_parse(text);
    if (!is_about_own(hearing, json_get(state, "stream")))
        return;
    hearing->claimed += (int64_t)json_number_value(json_get(json_get(state, "sourceStats"), "recordCount"));
    json_auto_t *members = raw_json_split(text);
    bool is_legacy = !json_get(state, "stream") && !json_get(state, "global");
    json_object_set_new(hearing->last, "state",
                        is_legacy ? json_incref(json_get(members, "data")) : json_sprintf("[%s]", text));
}

static bool hear_trace(MessageReader *hearing, const char *text, GError **error)
{
    json_auto_t *trace = stream_parse(text);
    const json_t *failure = json_get(trace, "error"), *status = json_get(trace, "stream_status");
    if (failure)
        return fail(error, json_text_is(failure, "failure_type", "config_error") ? ERROR_CONFIG : ERROR_TRANSIENT,
                    "%s (%s)", json_text(failure, "message") ?: "it failed",
                    json_text(failure, "internal_message") ?: "no detail");
    if (!status || !is_about_own(hearing, status))
        return true;
    hearing->is_open = !json_text_is(status, "status", "COMPLETE");
    hearing->has_failed |= json_text_is(status, "status", "INCOMPLETE");
    return true;
}

/* The protocol allows lines that are no JSON, as logs. One that begins like JSON may be half a record. */
static bool hear(void *context, const char *line, GError **error)
{
    MessageReader *hearing = context;
    json_auto_t *message = raw_json_split(line);
    if (!message)
        return !g_regex_match_simple("\\{\\s*\"(type|record)\"", line, G_REGEX_RAW, 0) ||
               fail(error, ERROR_TRANSIENT, "it wrote a message that is not valid JSON");
    hearing->has_spoken = true;
    if (json_text_is(message, "type", "\"RECORD\""))
        return hear_record(hearing, json_text(message, "record"), error);
    if (json_text_is(message, "type", "\"TRACE\""))
        return hear_trace(hearing, json_text(message, "trace"), error);
    if (json_text_is(message, "type", "\"STATE\""))
        hear_state(hearing, json_text(message, "state"));
    if (json_text_is(message, "type", "\"CATALOG\"") || json_text_is(message, "type", "\"CONNECTION_STATUS\""))
        json_object_update(hearing->last, message);
    json_auto_t *control = raw_json_split(json_text(message, "control"));
    json_auto_t *change = raw_json_split(json_text(control, "connectorConfig"));
    return tap_change_config(hearing->tap, json_text(change, "config"), error);
}

/* Returns the member of that name in its answer, as raw_json_split() gives it. */
static json_t *ask(Tap *tap, const char *command, const char *member, GError **error)
{
    json_auto_t *last = json_object();
    if (!tap || !tap_run(tap, SETTING_CHOICES(command, "--config", tap_config_path(tap)), hear,
                         &(MessageReader){tap, last}, error))
        return NULL;
    json_t *answer = raw_json_split(json_text(last, member));
    if (!answer)
        error_set(error, ERROR_PERMANENT, "the source's %s gave no %s", command, member);
    return answer;
}

static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Tap) tap = tap_new(source, error);
    json_auto_t *status = ask(tap, "check", "connectionStatus", error);
    g_autofree char *message = raw_json_unquote(json_text(status, "message"));
    if (json_text_is(status, "status", "\"SUCCEEDED\""))
        return g_strdup("an Airbyte source, whose check succeeded");
    if (status)
        error_set(error, ERROR_PERMANENT, "the source's check failed: %s", message ?: "no reason given");
    return NULL;
}

/* A name that two namespaces have stands after each. */
static json_t *fetch_streams(ConnectorContext *source, GError **error)
{
    g_autoptr(Tap) tap = tap_new(source, error);
    json_auto_t *catalog = ask(tap, "discover", "catalog", error);
    json_auto_t *entries = raw_json_split(json_text(catalog, "streams"));
    json_auto_t *counts = json_object();
    json_t *streams = catalog ? json_object() : NULL;
    for (int pass = 0; pass < 2; pass++) {
        json_each (text, entries) {
            json_auto_t *entry = raw_json_split(json_string_value(text));
            g_autofree char *name = raw_json_unquote(json_text(entry, "name")) ?: g_strdup("");
            g_autofree char *namespace = raw_json_unquote(json_text(entry, "namespace"));
            g_autofree char *whole = g_strconcat(namespace ?: "", ".", name, NULL);
            if (pass == 0)
                json_object_set_new(counts, name, json_integer(json_int(counts, name) + 1));
            else
                json_object_set(streams, json_int(counts, name) > 1 ? whole : name, text);
        }
    }
    return streams;
}

static json_t *discover(ConnectorContext *source, GError **error)
{
    json_auto_t *streams = fetch_streams(source, error);
    return connector_list_tables(streams);
}

/* A key with a nested part is none. */
static void take_key(const json_t *paths, Plan *plan)
{
    json_each (path, paths)
        if (json_array_size(path) != 1)
            return;
    json_each (path, paths)
        json_array_append(plan_stream(plan)->key, json_array_get(path, 0));
}

static bool batches(ConnectorContext *source, Plan *plan, GError **error)
{
    json_auto_t *streams = fetch_streams(source, error);
    json_auto_t *entry = streams_find_own(source, streams, error);
    if (!entry)
        return false;
    json_auto_t *modes = raw_json_parse(entry, "supported_sync_modes");
    json_auto_t *key = raw_json_parse(entry, "source_defined_primary_key");
    json_auto_t *cursor =
        json_pack("[O]", json_get(source->settings, "cursor")) ?: raw_json_parse(entry, "default_cursor_field");
    bool can_resume = json_has_text(modes, "incremental") &&
                      (json_array_size(cursor) || json_text_is(entry, "source_defined_cursor", "true"));
    bool wants_full = json_text_is(source->settings, "method", "full");
    if (!can_resume && !wants_full && (json_get(source->settings, "method") || json_get(source->settings, "cursor")))
        return fail_setting(error, "method", "must be full, since the stream has no incremental mode or no cursor");
    bool is_incremental = can_resume && !wants_full;
    take_key(key, plan);
    json_object_set(plan->context, "stream", entry);
    json_object_set_new(plan->context, "choices",
                        json_pack("{ss ss sO* sO*}", "sync_mode", is_incremental ? "incremental" : "full_refresh",
                                  "destination_sync_mode", is_incremental ? "append" : "overwrite", "cursor_field",
                                  is_incremental ? cursor : NULL, "primary_key", key));
    stream_plan(source, json_text(entry, "json_schema"), "_ab_cdc_deleted_at", is_incremental, plan);
    return !json_array_size(key) || stream_require_key(source, plan->context, "has a nested key", error);
}

static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    g_autofree char *state = stream_recall_state(source, batch, error);
    g_autoptr(Tap) tap = state ? tap_new(source, error) : NULL;
    if (!tap)
        return false;
    g_autofree char *stream = raw_json_join(json_get(batch->context, "stream"));
    g_autofree char *choices = json_format(json_get(batch->context, "choices"));
    g_autofree char *catalog = g_strdup_printf("{\"streams\":[{\"stream\":%s,%s]}", stream, choices + 1);
    g_autoptr(JsonRecords) records = json_records_new(batch, NULL);
    json_auto_t *last = json_object();
    MessageReader hearing = {tap, last, json_get(batch->context, "stream"), records};
    if (!tap_run(tap,
                 SETTING_CHOICES("read", "--config", tap_config_path(tap), "--catalog",
                                 tap_add_file(tap, "catalog.json", catalog), *state ? "--state" : NULL,
                                 tap_add_file(tap, "state.json", state)),
                 hear, &hearing, error))
        return false;
    if (hearing.is_open || hearing.has_failed || !hearing.has_spoken)
        return fail(error, ERROR_TRANSIENT, "the source ended, but did not say that the stream was complete");
    if (hearing.claimed > json_records_count(records))
        return fail(error, ERROR_TRANSIENT,
                    "the source counts %" G_GINT64_FORMAT " records, but %" G_GINT64_FORMAT " came", hearing.claimed,
                    json_records_count(records));
    return stream_keep_state(source, batch, json_text(last, "state"), error);
}

const Connector AIRBYTE_CONNECTOR = {
    .spec = {"airbyte", "A stream of an Airbyte source that is installed as a program.", CONNECTION,
             TAP_COLLECTION_SETTINGS, tap_check_connection, tap_check_collection, tap_needs_coordinator,
             .capabilities = CAN_DISCOVER | CAN_READ | CAN_CHECKPOINT | CAN_DELETES | CAN_COUNT | CAN_EVALUATE},
    .inspect = &(const InspectOps){.ping = ping, .discover = discover},
    .read = &(const ReadOps){.batches = batches, .read = read_batch},
};

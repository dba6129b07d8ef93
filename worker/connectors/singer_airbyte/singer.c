#include "worker/connectors/singer_airbyte/singer.h"

#include "common/base/error.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/singer_airbyte/stream.h"
#include "worker/connectors/singer_airbyte/tap.h"
#include "worker/format/json/json_stream.h"
#include "worker/format/json/raw_json.h"

#include <string.h>
#include <zlib.h>

enum { MAX_CATALOG_BYTES = 256 << 20, MAX_LINE_BYTES = 64 << 20 };

static const Setting CONNECTION[] = {TAP_SETTINGS, {}};

static bool collect(void *text, const char *line, GError **error)
{
    return g_string_append(text, line)->len <= MAX_CATALOG_BYTES ||
           fail(error, ERROR_PERMANENT, "its catalog is over the limit of 256 MiB");
}

static json_t *fetch_streams(Tap *tap, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!tap || !tap_run(tap, SETTING_CHOICES("--config", tap_config_path(tap), "--discover"), collect, text, error))
        return NULL;
    json_auto_t *catalog = raw_json_split(text->str);
    json_auto_t *entries = raw_json_split(json_text(catalog, "streams"));
    json_t *streams = json_is_array(entries) ? json_object() : NULL;
    json_each (text_of_entry, entries) {
        json_auto_t *entry = raw_json_split(json_string_value(text_of_entry));
        g_autofree char *name = raw_json_unquote(json_text(entry, "tap_stream_id") ?: json_text(entry, "stream"));
        json_object_set(streams, name, text_of_entry);
    }
    if (!streams)
        error_set(error, ERROR_PERMANENT, "the tap's --discover gave no catalog of streams");
    return streams;
}

static json_t *discover(ConnectorContext *source, GError **error)
{
    g_autoptr(Tap) tap = tap_new(source, error);
    json_auto_t *streams = fetch_streams(tap, error);
    return connector_list_tables(streams);
}

static char *ping(ConnectorContext *source, GError **error)
{
    json_auto_t *tables = discover(source, error);
    return tables ? g_strdup_printf("a Singer tap with %zu streams", json_array_size(tables)) : NULL;
}

/* The metadata of the stream as a whole, which is added if there is none. Borrowed. */
static json_t *find_root(json_t *metadata)
{
    json_each (item, metadata)
        if (!json_array_size(json_get(item, "breadcrumb")) && json_is_object(json_get(item, "metadata")))
            return json_get(item, "metadata");
    json_t *root = json_object();
    json_array_append_new(metadata, json_pack("{s[] so}", "breadcrumb", "metadata", root));
    return root;
}

static json_t *parse_metadata(const json_t *entry)
{
    json_auto_t *metadata = raw_json_parse(entry, "metadata");
    return json_is_array(metadata) ? g_steal_pointer(&metadata) : json_array();
}

static const char *first_given(const char *a, const char *b, const char *c, const char *d)
{
    const char *const all[] = {a, b, c, d};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i] && *all[i])
            return all[i];
    return NULL;
}

static const char *find_asked_method(const json_t *settings)
{
    if (json_text_is(settings, "method", "full"))
        return "FULL_TABLE";
    if (json_text_is(settings, "method", "log"))
        return "LOG_BASED";
    return json_get(settings, "method") || json_get(settings, "cursor") ? "INCREMENTAL" : NULL;
}

/* {replication-method, replication-key}. Where neither the tap nor the user says, they are left out. */
static json_t *choose_replication(const ConnectorContext *source, const json_t *entry, const json_t *root)
{
    g_autofree char *own_key = raw_json_unquote(json_text(entry, "replication_key"));
    g_autofree char *own_method = raw_json_unquote(json_text(entry, "replication_method"));
    const char *key = first_given(json_text(source->settings, "cursor"), own_key, json_text(root, "replication-key"),
                                  json_string_value(json_array_get(json_get(root, "valid-replication-keys"), 0)));
    const char *chosen = first_given(find_asked_method(source->settings), json_text(root, "forced-replication-method"),
                                     json_text(root, "replication-method"), own_method);
    if (!chosen && key)
        chosen = "INCREMENTAL";
    return json_pack("{ss* ss*}", "replication-method", chosen, "replication-key",
                     g_strcmp0(chosen, "FULL_TABLE") == 0 ? NULL : key);
}

static bool batches(ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Tap) tap = tap_new(source, error);
    json_auto_t *streams = fetch_streams(tap, error);
    json_auto_t *entry = streams_find_own(source, streams, error);
    if (!entry)
        return false;
    json_auto_t *metadata = parse_metadata(entry);
    const json_t *root = find_root(metadata);
    json_auto_t *key = raw_json_parse(entry, "key_properties");
    json_array_extend(plan_stream(plan)->key, json_array_size(key) ? key : json_get(root, "table-key-properties"));
    json_t *replication = choose_replication(source, entry, root);
    json_object_set_new(plan->context, "replication", replication);
    /* A tap that names no method may still keep bookmarks, so only its word makes a read a complete one. */
    stream_plan(source, json_text(entry, "schema"), "_sdc_deleted_at",
                !json_text_is(replication, "replication-method", "FULL_TABLE"), plan);
    return true;
}

/* Older taps look for the selection in the entry and its schema, and newer ones in the metadata. */
static char *select_stream(const char *text, const json_t *replication)
{
    json_auto_t *entry = raw_json_split(text);
    json_auto_t *metadata = parse_metadata(entry);
    json_object_update(find_root(metadata), (json_t *)replication);
    json_each (item, metadata)
        json_object_set_new(json_get(item, "metadata"), "selected", json_boolean(replication));
    raw_json_put_value(entry, "metadata", json_incref(metadata));
    raw_json_put_value(entry, "replication_method", json_incref(json_get(replication, "replication-method")));
    raw_json_put_value(entry, "replication_key", json_incref(json_get(replication, "replication-key")));
    json_auto_t *schema = raw_json_split(json_text(entry, "schema"));
    raw_json_put(schema, "selected", replication ? "true" : "false");
    g_autofree char *selected = schema ? raw_json_join(schema) : NULL;
    raw_json_put(entry, "schema", selected);
    return raw_json_join(entry);
}

static char *write_catalog(const ConnectorContext *source, const Batch *batch, const json_t *streams)
{
    json_auto_t *entries = json_array();
    json_each_member (name, entry, streams) {
        g_autofree char *text = select_stream(json_string_value(entry), json_text_is(source->settings, "table", name)
                                                                            ? json_get(batch->context, "replication")
                                                                            : NULL);
        json_array_append_new(entries, json_string_nocheck(text));
    }
    g_autofree char *list = raw_json_join(entries);
    return g_strdup_printf("{\"streams\":%s}", list);
}

typedef struct {
    const ConnectorContext *source;
    Tap *tap;
    JsonRecords *records;
    const char *name; /* by which messages may go, beside its id */
    char *state;
    bool was_mentioned;
} Reading;

static bool read_manifest_file(const Reading *reading, const char *address, GError **error)
{
    g_autofree char *path = g_filename_from_uri(address ?: "", NULL, NULL);
    gzFile file = path ? gzopen(path, "rbe") : NULL;
    if (!file)
        return fail(error, ERROR_PERMANENT, "its BATCH names %s, which is no file that can be read here", address);
    g_autoptr(GString) line = g_string_new(NULL);
    bool is_sound = true;
    for (bool has_more = true; is_sound && has_more;) {
        char piece[4096] = "";
        has_more = gzgets(file, piece, sizeof piece) != NULL;
        int code = Z_OK;
        const char *problem = has_more ? NULL : gzerror(file, &code);
        bool is_whole = g_string_append(line, has_more ? piece : "")->len > MAX_LINE_BYTES ||
                        g_str_has_suffix(piece, "\n") || !has_more;
        is_sound = code != Z_OK ? fail(error, ERROR_TRANSIENT, "its BATCH is cut off or damaged: %s", problem)
                                : !is_whole || strspn(line->str, "\r\n") == line->len ||
                                      json_stream_read_record(reading->records, line->str, line->len, error);
        g_string_truncate(line, is_whole ? 0 : line->len);
    }
    gzclose(file);
    return is_sound;
}

static bool read_manifest(const Reading *reading, const json_t *message, GError **error)
{
    json_auto_t *encoding = raw_json_parse(message, "encoding");
    json_auto_t *manifest = raw_json_parse(message, "manifest");
    if (!json_text_is(encoding, "format", "jsonl") || !json_is_array(manifest))
        return fail(error, ERROR_PERMANENT, "its BATCH is not of JSON lines. Turn its batch_config off");
    json_each (address, manifest)
        if (!read_manifest_file(reading, json_string_value(address), error))
            return false;
    return true;
}

/* A new version takes the place of all rows, which only a complete read can do. */
static bool activate_version(const Reading *reading, const char *version, GError **error)
{
    const json_t *checkpoint = reading->source->checkpoint;
    if (checkpoint && !json_text_is(checkpoint, "version", version))
        return fail(error, ERROR_EXPIRED, "it has begun a new version of the table");
    Batch *batch = json_records_batch(reading->records);
    if (json_flag(batch->context, "is_incremental"))
        json_object_set_new(batch->accumulator->state, "version", json_string(version));
    return true;
}

static bool read_message(void *context, const char *line, GError **error)
{
    Reading *reading = context;
    json_auto_t *message = raw_json_split(line);
    g_autofree char *type = raw_json_unquote(json_text(message, "type"));
    g_autofree char *stream = raw_json_unquote(json_text(message, "stream"));
    if (!type)
        return fail(error, ERROR_PERMANENT, "it wrote a line that is no Singer message");
    if (g_ascii_strcasecmp(type, "STATE") == 0) {
        g_free(reading->state);
        reading->state = g_strdup(json_text(message, "value"));
    }
    if (!stream || (g_strcmp0(stream, reading->name) != 0 && !json_text_is(reading->source->settings, "table", stream)))
        return true;
    reading->was_mentioned = true;
    const char *record = json_text(message, "record") ?: "";
    if (g_ascii_strcasecmp(type, "RECORD") == 0)
        return tap_note_progress(reading->tap, error) &&
               json_stream_read_record(reading->records, record, strlen(record), error);
    json_auto_t *key = raw_json_parse(message, "key_properties");
    if (json_array_size(key))
        return stream_require_key(reading->source, json_records_batch(reading->records)->context,
                                  "names its key only as it reads", error);
    if (g_ascii_strcasecmp(type, "BATCH") == 0)
        return read_manifest(reading, message, error);
    return g_ascii_strcasecmp(type, "ACTIVATE_VERSION") != 0 ||
           activate_version(reading, json_text(message, "version") ?: "", error);
}

/* Older taps want --properties, and take --catalog without complaint. Newer ones refuse the former. */
static bool run_sync(Reading *reading, const char *catalog_text, const char *state, GError **error)
{
    Tap *tap = reading->tap;
    g_autoptr(GString) help = g_string_new(NULL);
    tap_run(tap, SETTING_CHOICES("--help"), collect, help, NULL);
    const char *catalog = tap_add_file(tap, "catalog.json", catalog_text);
    bool is_old = strstr(help->str, "--properties") != NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "--config", tap_config_path(tap), is_old ? "--properties" : NULL, catalog, NULL);
    if (!is_old || strstr(help->str, "--catalog"))
        g_strv_builder_add_many(builder, "--catalog", catalog, NULL);
    if (*state)
        g_strv_builder_add_many(builder, "--state", tap_add_file(tap, "state.json", state), NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    return tap_run(tap, (const char *const *)arguments, read_message, reading, error) &&
           (reading->was_mentioned ||
            fail(error, ERROR_PERMANENT, "the tap ended with no word of the stream, so it did not read it"));
}

/* The catalog is fetched again, since it may be far larger than a plan can be. */
static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    g_autofree char *state = stream_recall_state(source, batch, error);
    g_autoptr(Tap) tap = state ? tap_new(source, error) : NULL;
    json_auto_t *streams = fetch_streams(tap, error);
    json_auto_t *entry = streams_find_own(source, streams, error);
    if (!state || !entry)
        return false;
    g_autofree char *catalog = write_catalog(source, batch, streams);
    g_autofree char *name = raw_json_unquote(json_text(entry, "stream"));
    g_autoptr(JsonRecords) records = json_records_new(batch, NULL);
    Reading reading = {source, tap, records, name};
    bool is_read = run_sync(&reading, catalog, state, error) && stream_keep_state(source, batch, reading.state, error);
    g_free(reading.state);
    return is_read;
}

const Connector SINGER_CONNECTOR = {
    .spec = {"singer", "A stream of a Singer tap.", CONNECTION, TAP_COLLECTION_SETTINGS, tap_check_connection,
             tap_check_collection, tap_needs_coordinator,
             .capabilities = CAN_DISCOVER | CAN_READ | CAN_CHECKPOINT | CAN_DELETES | CAN_COUNT | CAN_EVALUATE},
    .inspect = &(const InspectOps){.ping = ping, .discover = discover},
    .read = &(const ReadOps){.batches = batches, .read = read_batch},
};

#include "worker/connectors/singer_airbyte/singer_messages.h"

#include "common/base/error.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/singer_airbyte/tap_stream.h"
#include "worker/format/json/json_stream.h"
#include "worker/format/json/raw_json.h"

#include <string.h>
#include <zlib.h>

enum {
    MAX_LINE_BYTES = 64 << 20,
    READ_BYTES = 4096,
};

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gzFile, gzclose, NULL)

typedef enum {
    SINGER_RECORD,
    SINGER_BATCH,
    SINGER_STATE,
    SINGER_ACTIVATE_VERSION,
    SINGER_OTHER,
} SingerMessageType;

void singer_messages_clear_reader(SingerReader *reader)
{
    g_free(reader->state);
}

/* Reads the next line of a BATCH's file into `line`, with its newline. At the end of the file it sets `*is_at_end`, and
 * `line` then has whatever followed the last newline. A line is cut once it passes MAX_LINE_BYTES, so that memory stays
 * bounded. Fails if the file is cut off or damaged. */
static bool read_file_line(gzFile file, GString *line, bool *is_at_end, GError **error)
{
    g_string_truncate(line, 0);
    char piece[READ_BYTES];
    while (gzgets(file, piece, sizeof piece)) {
        g_string_append(line, piece);
        if (g_str_has_suffix(piece, "\n") || line->len > MAX_LINE_BYTES)
            return true;
    }

    *is_at_end = true;
    int code = Z_OK;
    const char *problem = gzerror(file, &code);
    if (code != Z_OK)
        return fail(error, ERROR_TRANSIENT, "its BATCH is cut off or damaged: %s", problem);
    return true;
}

/* Emits the rows in one file of a BATCH. `address` is a file: URL. zlib reads the file whether or not it is gzipped. */
static bool read_batch_file(const SingerReader *reader, const char *address, GError **error)
{
    g_autofree char *path = g_filename_from_uri(address, NULL, NULL);
    g_auto(gzFile) file = NULL;
    if (path)
        file = gzopen(path, "rbe");
    if (!file)
        return fail(error, ERROR_PERMANENT, "its BATCH names %s, which is not a file that this worker can read",
                    address);

    g_autoptr(GString) line = g_string_new(NULL);
    bool is_at_end = false;
    while (!is_at_end) {
        if (!read_file_line(file, line, &is_at_end, error))
            return false;

        bool is_empty = strspn(line->str, "\r\n") == line->len;
        if (!is_empty && !json_stream_read_record(reader->records, line->str, line->len, error))
            return false;
    }
    return true;
}

/* Handles a BATCH message, by emitting the rows of each file in its `manifest`. */
static bool handle_batch(const SingerReader *reader, const json_t *message, GError **error)
{
    json_auto_t *encoding = raw_json_parse(message, "encoding");
    json_auto_t *manifest = raw_json_parse(message, "manifest");
    if (!json_text_is(encoding, "format", "jsonl") || !json_is_array(manifest))
        return fail(error, ERROR_PERMANENT, "its BATCH is not of JSON lines. Turn its batch_config off");

    json_each (address, manifest)
        if (!read_batch_file(reader, json_string_value(address) ?: "null", error))
            return false;
    return true;
}

/* Handles a RECORD message. One that lacks its `record` is emitted as a row that could not be parsed. */
static bool handle_record(const SingerReader *reader, const json_t *message, GError **error)
{
    if (!tap_config_note_record(reader->tap->config, error))
        return false;

    const char *record = json_text(message, "record") ?: "";
    return json_stream_read_record(reader->records, record, strlen(record), error);
}

/* Handles an ACTIVATE_VERSION message. A new version takes the place of all rows, which only a complete read can bring
 * about. So the version is kept in the checkpoint, and an incremental read that meets another one is given up. */
static bool handle_activate_version(const SingerReader *reader, const json_t *message, GError **error)
{
    const char *version = json_text(message, "version");
    if (!version)
        version = "";

    const ConnectorContext *source = reader->tap->source;
    if (source->checkpoint && !json_text_is(source->checkpoint, "version", version))
        return fail(error, ERROR_EXPIRED, "it has begun a new version of the table");

    Batch *batch = json_records_batch(reader->records);
    if (tap_stream_read_mode(batch).is_incremental)
        json_object_set_new(batch->accumulator->state, "version", json_string(version));
    return true;
}

/* Handles a message, other than a STATE, that is about the collection's stream. */
static bool handle_stream_message(const SingerReader *reader, SingerMessageType type, const json_t *message,
                                  GError **error)
{
    if (type == SINGER_RECORD)
        return handle_record(reader, message, error);

    /* A SCHEMA may name a key that the catalog did not. The plan is fixed by now, so it is too late to use that key. */
    json_auto_t *key = raw_json_parse(message, "key_properties");
    if (json_array_size(key) > 0) {
        TapReadMode mode = tap_stream_read_mode(json_records_batch(reader->records));
        return tap_stream_require_key(reader->tap->source, mode, "names its key only as it reads", error);
    }

    if (type == SINGER_BATCH)
        return handle_batch(reader, message, error);
    if (type == SINGER_ACTIVATE_VERSION)
        return handle_activate_version(reader, message, error);
    return true;
}

static SingerMessageType decode_type(const char *name)
{
    if (g_ascii_strcasecmp(name, "RECORD") == 0)
        return SINGER_RECORD;
    if (g_ascii_strcasecmp(name, "BATCH") == 0)
        return SINGER_BATCH;
    if (g_ascii_strcasecmp(name, "STATE") == 0)
        return SINGER_STATE;
    if (g_ascii_strcasecmp(name, "ACTIVATE_VERSION") == 0)
        return SINGER_ACTIVATE_VERSION;
    return SINGER_OTHER;
}

static bool is_about_own_stream(const SingerReader *reader, const json_t *message)
{
    g_autofree char *name = raw_json_unquote(json_text(message, "stream"));
    if (!name)
        return false;
    return g_strcmp0(name, reader->stream_name) == 0 || g_strcmp0(name, reader->stream_id) == 0;
}

bool singer_messages_handle_line(void *context, const char *line, GError **error)
{
    SingerReader *reader = context;
    json_auto_t *message = raw_json_split(line);
    g_autofree char *type_name = raw_json_unquote(json_text(message, "type"));
    if (!type_name)
        return fail(error, ERROR_PERMANENT, "it wrote a line that is no Singer message");

    SingerMessageType type = decode_type(type_name);
    if (type == SINGER_STATE) {
        g_free(reader->state);
        reader->state = g_strdup(json_text(message, "value"));
    }

    /* A tap may write other streams too, such as the parent of the one that was selected. */
    if (!is_about_own_stream(reader, message))
        return true;

    reader->has_seen_stream = true;
    return handle_stream_message(reader, type, message, error);
}

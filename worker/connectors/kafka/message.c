#include "worker/connectors/kafka/message.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "worker/format/json/json_stream.h"

#include <string.h>

/* What the setting `add` can make a field of. */
typedef enum {
    METADATA_KEY,
    METADATA_HEADERS,
    METADATA_TIME,
    METADATA_PARTITION,
    METADATA_OFFSET,
    METADATA_TOPIC,
    METADATA_UNKNOWN,
} MetadataKind;

static const char *const METADATA_NAMES[METADATA_UNKNOWN] = {
    [METADATA_KEY] = "key",       [METADATA_HEADERS] = "headers",     [METADATA_TIME] = "time",
    [METADATA_OFFSET] = "offset", [METADATA_PARTITION] = "partition", [METADATA_TOPIC] = "topic",
};

/* One entry of the setting `add`. */
typedef struct {
    const char *name;
    MetadataKind metadata;
} AddedField;

struct KafkaMessageReader {
    JsonRecords *records;
    GArray *added_fields;              /* of AddedField */
    const json_t *key;                 /* the collection's key fields, or NULL if tombstones are ignored */
    char *label;                       /* what an error puts in front of a message's offset */
    const rd_kafka_message_t *message; /* the one that is being read */
};

static MetadataKind decode_metadata_kind(const char *name)
{
    for (MetadataKind kind = 0; kind < METADATA_UNKNOWN; kind++)
        if (strcmp(METADATA_NAMES[kind], name) == 0)
            return kind;
    return METADATA_UNKNOWN;
}

bool kafka_message_check_settings(const json_t *collection, GError **error)
{
    json_each_member (field, metadata, json_get(collection, "add"))
        if (decode_metadata_kind(json_string_value(metadata)) == METADATA_UNKNOWN)
            return fail_setting(error, "add", "must give %s one of key, headers, time, topic, partition and offset", field);
    return true;
}

/* Returns a message's key or a header's value as a new JSON value. That is the text itself if the bytes are UTF-8, the
 * bytes in hex as PostgreSQL writes a bytea if they are not, and null if `bytes` is NULL. */
static json_t *bytes_to_json(const void *bytes, size_t size)
{
    if (!bytes)
        return json_null();
    if (g_utf8_validate_len(bytes, size, NULL))
        return json_stringn(bytes, size);

    const unsigned char *octets = bytes;
    g_autoptr(GString) hex = g_string_new("\\x");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", octets[i]);
    return json_string(hex->str);
}

/* Returns a message's headers as a new object. Of several with one name, the last is kept. */
static json_t *headers_to_json(const rd_kafka_message_t *message)
{
    json_t *object = json_object();
    rd_kafka_headers_t *headers = NULL;
    if (rdkafka.message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return object;

    for (size_t i = 0; i < rdkafka.header_cnt(headers); i++) {
        const char *name = NULL;
        const void *value = NULL;
        size_t size = 0;
        rdkafka.header_get_all(headers, i, &name, &value, &size);
        json_object_set_new(object, name, bytes_to_json(value, size));
    }
    return object;
}

/* Returns a message's timestamp as a new string such as "2024-01-31T08:00:00.500Z", or null if it has no valid one. */
static json_t *time_to_json(const rd_kafka_message_t *message)
{
    int64_t time_ms = rdkafka.message_timestamp(message, NULL);
    if (time_ms < 0)
        return json_null();

    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(time_ms / SECOND_MS);
    if (!moment)
        return json_null();

    g_autofree char *up_to_seconds = g_date_time_format(moment, "%FT%T");
    return json_sprintf("%s.%03dZ", up_to_seconds, (int)(time_ms % SECOND_MS));
}

/* Returns one kind of a message's metadata as a new JSON value. */
static json_t *metadata_to_json(const rd_kafka_message_t *message, MetadataKind metadata)
{
    switch (metadata) {
    case METADATA_KEY:
        return bytes_to_json(message->key, message->key_len);
    case METADATA_HEADERS:
        return headers_to_json(message);
    case METADATA_TIME:
        return time_to_json(message);
    case METADATA_TOPIC:
        return json_string(rdkafka.topic_name(message->rkt));
    case METADATA_PARTITION:
        return json_integer(message->partition);
    case METADATA_OFFSET:
        return json_integer(message->offset);
    default:
        g_assert_not_reached();
    }
}

/* Returns the JsonKind of a result of metadata_to_json(). The type of the field's column is inferred from that. */
static JsonKind json_kind_of_metadata(const json_t *value, MetadataKind metadata)
{
    if (json_is_null(value))
        return KIND_NULL;
    if (json_is_integer(value))
        return KIND_INTEGER;
    if (json_is_object(value))
        return KIND_NESTED;
    if (metadata == METADATA_TIME)
        return KIND_INSTANT;
    return KIND_STRING;
}

/* Adds the fields of the setting `add` to the record that is about to be staged. This is the RecordHook of the reader
 * in `context`. */
static bool add_metadata_fields(void *context, const char *text, size_t size, bool *keeps, GError **error)
{
    const KafkaMessageReader *reader = context;
    for (unsigned i = 0; i < reader->added_fields->len; i++) {
        const AddedField *field = &g_array_index(reader->added_fields, AddedField, i);
        json_auto_t *json = metadata_to_json(reader->message, field->metadata);
        g_auto(JsonValue) value = {
            .kind = json_kind_of_metadata(json, field->metadata),
            .text = json_scalar_text(json),
            .json = json_format(json),
        };
        if (!json_records_add_field(reader->records, field->name, &value, error))
            return false;
    }
    return true;
}

/* Returns the fields of the collection's key, borrowed, or NULL if it has none and so tombstones remove nothing. */
static const json_t *find_tombstone_key(const ConnectorContext *source)
{
    if (!collection_is_keyed(source->collection, false))
        return NULL;
    return collection_source_key(source->collection);
}

bool kafka_message_plan(ConnectorContext *source, Plan *plan, unsigned partition_count, GError **error)
{
    if (find_tombstone_key(source))
        plan_expect_tombstones(plan, source, NULL);
    return true;
}

KafkaMessageReader *kafka_message_reader_new(const ConnectorContext *source, Batch *batch, int partition)
{
    KafkaMessageReader *reader = g_new(KafkaMessageReader, 1);
    *reader = (KafkaMessageReader){
        .records = json_records_new(batch, NULL),
        .added_fields = g_array_new(false, false, sizeof(AddedField)),
        .key = find_tombstone_key(source),
        .label = g_strdup_printf("the message at partition %d, offset ", partition),
    };

    json_each_member (name, metadata, json_get(source->settings, "add")) {
        AddedField field = {.name = name, .metadata = decode_metadata_kind(json_string_value(metadata))};
        g_array_append_val(reader->added_fields, field);
    }

    json_records_set_hook(reader->records, NULL, add_metadata_fields, reader);
    return reader;
}

void kafka_message_reader_free(KafkaMessageReader *reader)
{
    json_records_free(reader->records);
    g_array_unref(reader->added_fields);
    g_free(reader->label);
    g_free(reader);
}

/* Returns the number of a message's row, which has its partition and its offset. An
 * offset past 2^40 overflows into the partition. It then names the wrong place, but still keeps a batch's order. */
static int64_t row_number_of(const rd_kafka_message_t *message)
{
    return ROW_NUMBER(message->partition + 1, 0) + message->offset;
}

/* Returns the entry of the setting `add` for the field `name`, or NULL. */
static const AddedField *find_added_field(const KafkaMessageReader *reader, const char *name)
{
    for (unsigned i = 0; i < reader->added_fields->len; i++) {
        const AddedField *field = &g_array_index(reader->added_fields, AddedField, i);
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

/* Reads a message's key as JSON, and returns the text of its member `name`, or of the whole key if `name` is NULL. The
 * result is newly allocated. Returns NULL if there is no such value. */
static char *pick_from_key(const rd_kafka_message_t *message, const char *name)
{
    if (!message->key)
        return NULL;

    char *const path[] = {(char *)name, NULL};
    g_auto(JsonValue) value = {.wants_json = true};
    json_value_pick(&value, message->key, message->key_len, path);
    return g_steal_pointer(&value.json);
}

static char *format_metadata(const rd_kafka_message_t *message, MetadataKind metadata)
{
    json_auto_t *value = metadata_to_json(message, metadata);
    return json_format(value);
}

/* Returns the value that the reader's message, a tombstone, gives the key field `name`, as newly allocated JSON text.
 * message.h shows each case. */
static char *format_tombstone_field(const KafkaMessageReader *reader, const char *name)
{
    const rd_kafka_message_t *message = reader->message;
    const AddedField *added = find_added_field(reader, name);
    if (added)
        return format_metadata(message, added->metadata);

    char *member = pick_from_key(message, name);
    if (member)
        return member;
    if (json_array_size(reader->key) != 1)
        return g_strdup("null");

    /* The message's key is the value of the only key field. A JSON serializer writes such a key inside quotes. */
    const char *key_bytes = message->key;
    if (key_bytes && message->key_len > 0 && key_bytes[0] == '"') {
        char *string = pick_from_key(message, NULL);
        if (string)
            return string;
    }
    return format_metadata(message, METADATA_KEY);
}

/* Emits a row that removes the row which the reader's message, a tombstone, names by its key. */
static bool emit_tombstone(const KafkaMessageReader *reader, GError **error)
{
    g_autoptr(GString) record = g_string_new("{");
    json_each (field, reader->key) {
        const char *name = json_string_value(field);
        g_autofree char *quoted_name = json_quote(name);
        g_autofree char *value = format_tombstone_field(reader, name);
        if (field_index > 0)
            g_string_append_c(record, ',');
        g_string_append_printf(record, "%s:%s", quoted_name, value);
    }
    g_string_append_c(record, '}');

    /* The row has no cells, so it takes no part in inferring types. A key is text even where its column is a number. */
    g_autoptr(GArray) no_cells = g_array_new(false, false, sizeof(Cell));
    Row row = {
        .operation = ROW_DELETE,
        .data = record->str,
        .size = record->len,
        .cells = no_cells,
        .texts = record,
        .number = row_number_of(reader->message),
    };
    Batch *batch = json_records_batch(reader->records);
    return batch->emit(batch, &row, error);
}

bool kafka_message_read(KafkaMessageReader *reader, const rd_kafka_message_t *message, GError **error)
{
    reader->message = message;

    bool is_tombstone = message->payload == NULL;
    if (is_tombstone && !reader->key)
        return true;
    if (is_tombstone)
        return emit_tombstone(reader, error);

    json_records_set_place(reader->records, reader->label, row_number_of(message));
    return json_stream_read_record(reader->records, message->payload, message->len, error);
}

#include "worker/connectors/kafka/metadata.h"

#include "common/base/clock.h"

#include <string.h>

static const char *const METADATA_NAMES[METADATA_UNKNOWN] = {
    [METADATA_KEY] = "key",       [METADATA_HEADERS] = "headers",     [METADATA_TIME] = "time",
    [METADATA_OFFSET] = "offset", [METADATA_PARTITION] = "partition", [METADATA_TOPIC] = "topic",
};

MetadataKind metadata_kind_from_name(const char *name)
{
    for (MetadataKind kind = 0; kind < METADATA_UNKNOWN; kind++)
        if (g_strcmp0(METADATA_NAMES[kind], name) == 0)
            return kind;
    return METADATA_UNKNOWN;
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

void metadata_read(const rd_kafka_message_t *message, MetadataKind kind, JsonValue *value)
{
    json_auto_t *json = metadata_to_json(message, kind);
    value->kind = json_kind_of_metadata(json, kind);
    value->text = json_scalar_text(json);
    value->json = json_format(json);
}

KafkaBytes metadata_find_header(const rd_kafka_message_t *message, const char *name)
{
    KafkaBytes found = {0};
    rd_kafka_headers_t *headers = NULL;
    if (rdkafka.message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return found;

    for (size_t i = 0; i < rdkafka.header_cnt(headers); i++) {
        const char *header_name = NULL;
        const void *value = NULL;
        size_t size = 0;
        rdkafka.header_get_all(headers, i, &header_name, &value, &size);
        if (strcmp(header_name, name) == 0)
            found = (KafkaBytes){.data = value, .size = size};
    }
    return found;
}

#include "worker/connectors/kafka/decoder.h"

#include "worker/connectors/kafka/schema_registry.h"
#include "worker/format/avro/avro_decoder.h"
#include "worker/format/datum/datum_json.h"
#include "worker/format/json/json_escape.h"
#include "worker/format/json/raw_json.h"

#include <string.h>

enum { FRAME_BYTES = 5 };

static const char *const FORMAT_NAMES[] = {
    [KAFKA_FORMAT_JSON] = "json",
    [KAFKA_FORMAT_AVRO] = "avro",
    [KAFKA_FORMAT_TEXT] = "text",
    [KAFKA_FORMAT_BYTES] = "bytes",
};

struct KafkaDecoder {
    const ConnectorContext *source;
    Batch *batch;
    bool is_from_connect;

    DatumTree *tree;    /* the result */
    DatumTree *untyped; /* JSON, before it gets the types of its schema */
    GString *json;

    /* The schema that the last {"schema": ..., "payload": ...} had, and all of its text before the payload. Both are
     * NULL until there has been one. */
    ConnectType *own_schema;
    char *before_payload;
};

KafkaFormat kafka_format_from_settings(const json_t *settings, const char *name)
{
    for (KafkaFormat format = KAFKA_FORMAT_JSON; format <= KAFKA_FORMAT_BYTES; format++)
        if (json_text_is(settings, name, FORMAT_NAMES[format]))
            return format;
    return KAFKA_FORMAT_UNSET;
}

int64_t kafka_bytes_schema_id(KafkaBytes bytes)
{
    if (bytes.size < FRAME_BYTES || bytes.data[0] != '\0')
        return -1;

    uint32_t id;
    memcpy(&id, bytes.data + 1, sizeof id);
    return GUINT32_FROM_BE(id);
}

static KafkaBytes drop_frame(KafkaBytes framed)
{
    return (KafkaBytes){.data = framed.data + FRAME_BYTES, .size = framed.size - FRAME_BYTES};
}

KafkaDecoder *kafka_decoder_new(const ConnectorContext *source, Batch *batch, bool is_from_connect)
{
    schema_registry_begin_task(source);

    KafkaDecoder *decoder = g_new(KafkaDecoder, 1);
    *decoder = (KafkaDecoder){
        .source = source,
        .batch = batch,
        .is_from_connect = is_from_connect,
        .tree = datum_tree_new(),
        .untyped = datum_tree_new(),
        .json = g_string_new(NULL),
    };
    return decoder;
}

void kafka_decoder_free(KafkaDecoder *decoder)
{
    datum_tree_free(decoder->tree);
    datum_tree_free(decoder->untyped);
    g_string_free(decoder->json, true);
    g_clear_pointer(&decoder->own_schema, connect_type_free);
    g_free(decoder->before_payload);
    g_free(decoder);
}

/* Adds JSON to the decoder's tree, with the types of `schema` unless that is NULL. */
static bool parse_json(KafkaDecoder *decoder, const ConnectType *schema, KafkaBytes text, GError **error)
{
    GString *json = g_string_truncate(decoder->json, 0);
    g_string_append_len(json, text.data, (gssize)text.size);
    if (decoder->batch->repairs)
        json_escape_repair(json, true, &decoder->batch->accumulator->repairs);

    datum_tree_clear(decoder->untyped);
    if (!datum_json_parse(schema ? decoder->untyped : decoder->tree, json->str, json->len, error))
        return false;

    const char *flaw = json_escape_find_bad(json->str, json->str + json->len);
    if (flaw)
        return fail(error, ERROR_DATA, "has %s, which PostgreSQL cannot store", flaw);
    return !schema || connect_type_apply(schema, datum_tree_at(decoder->untyped, 0), decoder->tree, error);
}

/* Decodes a message that begins as the last one did, up to its payload. A schema is several times as long as its
 * payload and seldom changes, so this saves most of the work. Returns false if the message is any other. */
static bool try_last_schema(KafkaDecoder *decoder, KafkaBytes text)
{
    if (!decoder->before_payload)
        return false;
    size_t start = strlen(decoder->before_payload);
    if (text.size <= start || memcmp(text.data, decoder->before_payload, start) != 0 || text.data[text.size - 1] != '}')
        return false;

    KafkaBytes payload = {.data = text.data + start, .size = text.size - start - strlen("}")};
    if (parse_json(decoder, decoder->own_schema, payload, NULL))
        return true;

    datum_tree_clear(decoder->tree);
    return false;
}

/* Decodes JSON that may be {"schema": ..., "payload": ...}. */
static bool parse_connect_json(KafkaDecoder *decoder, KafkaBytes text, GError **error)
{
    static const char PAYLOAD[] = "\"payload\"";
    static const char SCHEMA[] = "\"schema\"";
    if (try_last_schema(decoder, text))
        return true;
    if (!memmem(text.data, text.size, PAYLOAD, strlen(PAYLOAD)) ||
        !memmem(text.data, text.size, SCHEMA, strlen(SCHEMA)))
        return parse_json(decoder, NULL, text, error);

    g_autofree char *whole = g_strndup(text.data, text.size);
    json_auto_t *parts = raw_json_split(whole);
    const char *schema = json_text(parts, "schema");
    const char *payload = json_text(parts, "payload");
    if (!schema || !payload || json_object_size(parts) != 2 || (*schema != '{' && strcmp(schema, "null") != 0))
        return parse_json(decoder, NULL, text, error);

    g_clear_pointer(&decoder->own_schema, connect_type_free);
    decoder->own_schema = connect_type_from_schema(schema);
    g_free(decoder->before_payload);
    decoder->before_payload = g_strconcat("{", SCHEMA, ":", schema, ",", PAYLOAD, ":", NULL);
    return parse_json(decoder, decoder->own_schema, (KafkaBytes){.data = payload, .size = strlen(payload)}, error);
}

static bool decode_framed(KafkaDecoder *decoder, KafkaBytes bytes, GError **error)
{
    const WriterSchema *schema = schema_registry_find(decoder->source, (uint32_t)kafka_bytes_schema_id(bytes), error);
    if (!schema)
        return false;

    KafkaBytes content = drop_frame(bytes);
    if (schema->avro)
        return avro_decode(decoder->tree, schema->avro, (const uint8_t *)content.data, content.size, error);
    return parse_json(decoder, decoder->is_from_connect ? schema->json : NULL, content, error);
}

static bool decode_into_tree(KafkaDecoder *decoder, KafkaFormat format, KafkaBytes bytes, GError **error)
{
    if (format == KAFKA_FORMAT_TEXT) {
        logical_type_add_string(decoder->tree, NULL, bytes.data, bytes.size);
        return true;
    }
    if (format == KAFKA_FORMAT_BYTES) {
        logical_type_add_bytes(decoder->tree, NULL, 0, (const uint8_t *)bytes.data, bytes.size);
        return true;
    }

    if (kafka_bytes_schema_id(bytes) >= 0)
        return decode_framed(decoder, bytes, error);
    if (format == KAFKA_FORMAT_AVRO)
        return fail(error, ERROR_DATA, "does not begin with a zero byte and a schema's id, as Avro in a topic must");
    if (decoder->is_from_connect)
        return parse_connect_json(decoder, bytes, error);
    return parse_json(decoder, NULL, bytes, error);
}

const Datum *kafka_decoder_decode(KafkaDecoder *decoder, KafkaFormat format, KafkaBytes bytes, GError **error)
{
    if (bytes.size > (size_t)DATUM_MAX_TEXT_MIB << 20) {
        error_set(error, ERROR_DATA, "is over the limit of %d MiB", DATUM_MAX_TEXT_MIB);
        return NULL;
    }

    datum_tree_clear(decoder->tree);
    if (!decode_into_tree(decoder, format, bytes, error))
        return NULL;
    return datum_tree_at(decoder->tree, 0);
}

bool kafka_decoder_find_plain_json(KafkaDecoder *decoder, KafkaFormat format, KafkaBytes bytes, KafkaBytes *json,
                                   GError **error)
{
    if (decoder->is_from_connect || format == KAFKA_FORMAT_TEXT || format == KAFKA_FORMAT_BYTES)
        return true;

    int64_t id = kafka_bytes_schema_id(bytes);
    if (id < 0) {
        if (format != KAFKA_FORMAT_AVRO)
            *json = bytes;
        return true;
    }

    const WriterSchema *schema = schema_registry_find(decoder->source, (uint32_t)id, error);
    if (!schema)
        return false;
    if (schema->json)
        *json = drop_frame(bytes);
    return true;
}

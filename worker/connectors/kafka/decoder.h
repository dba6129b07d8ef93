/* Decodes the keys or the values of messages, by their format.
 *
 * A schema registry's serializers *frame* what they write: it begins with a zero byte and the four bytes of a schema's
 * id. No JSON begins so. The registry then says whether the rest is Avro or JSON.
 *
 * Where the bytes are to blame for a failure, it is an ERROR_DATA whose text has the message for its subject, as in "is
 * not valid JSON". Any other failure is the registry's. */
#pragma once

#include "worker/format/datum/datum.h"
#include "worker/interface/connector.h"

/* The settings `format` and `key_format`. */
typedef enum {
    KAFKA_FORMAT_UNSET,
    KAFKA_FORMAT_JSON,
    KAFKA_FORMAT_AVRO,
    KAFKA_FORMAT_TEXT,
    KAFKA_FORMAT_BYTES
} KafkaFormat;

/* Returns the format that a collection's setting of this name has. */
KafkaFormat kafka_format_from_settings(const json_t *settings, const char *name);

/* A message's key or its value. `data` is NULL if it has none. */
typedef struct {
    const char *data;
    size_t size;
} KafkaBytes;

/* Returns the id of the schema that framed bytes name, or -1 if they are not framed. */
int64_t kafka_bytes_schema_id(KafkaBytes bytes);

typedef struct KafkaDecoder KafkaDecoder;

/* Borrows `source` and `batch`. With `is_from_connect`, JSON gets its types from its schema; see connect_json.h. */
KafkaDecoder *kafka_decoder_new(const ConnectorContext *source, Batch *batch, bool is_from_connect);
void kafka_decoder_free(KafkaDecoder *decoder);

/* Returns the datum that the bytes hold, which is good until the next call. An unset format is taken as JSON. */
const Datum *kafka_decoder_decode(KafkaDecoder *decoder, KafkaFormat format, KafkaBytes bytes, GError **error);

/* Sets `*json` to the bytes without their frame, if they are JSON that can be a row as it is. Otherwise leaves it. */
bool kafka_decoder_find_plain_json(KafkaDecoder *decoder, KafkaFormat format, KafkaBytes bytes, KafkaBytes *json,
                                   GError **error);

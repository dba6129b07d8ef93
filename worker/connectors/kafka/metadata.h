/* What a message has besides its value, of which the setting `add` makes fields. */
#pragma once

#include "common/base/json.h"
#include "worker/connectors/kafka/decoder.h"
#include "worker/connectors/kafka/rdkafka.h"

typedef enum {
    METADATA_KEY,
    METADATA_HEADERS,
    METADATA_TIME,
    METADATA_PARTITION,
    METADATA_OFFSET,
    METADATA_TOPIC,
    METADATA_UNKNOWN,
} MetadataKind;

/* Returns the kind that a value of the setting `add` names. `name` may be NULL. */
MetadataKind metadata_kind_from_name(const char *name);

/* Fills in an empty `value` with one kind of a message's metadata. A key is taken as it is, and is not decoded. */
void metadata_read(const rd_kafka_message_t *message, MetadataKind kind, JsonValue *value);

/* Returns the value of the message's last header of this name, which has no data if there is none. Borrowed. */
KafkaBytes metadata_find_header(const rd_kafka_message_t *message, const char *name);

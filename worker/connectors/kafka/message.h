/* Makes rows of Kafka's messages.
 *
 * A message's value is decoded by the collection's `format` (decoder.h), and becomes a row (message_rows.h). With
 * `envelope: debezium` it is a change event, which has the row inside it (debezium.h). The setting `add` gives the row
 * further fields, from the message's metadata.
 *
 * A message with no value is a tombstone. It removes the row with its key from each table that has a key, and the
 * other tables ignore it. */
#pragma once

#include "worker/connectors/kafka/rdkafka.h"
#include "worker/interface/connector.h"

/* The rows of a collection's settings that say how its messages become rows. */
/* clang-format off */
#define KAFKA_MESSAGE_SETTINGS \
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("json", "avro", "text", "bytes"), .identity = true, \
     .help = "Of the values. By default JSON, or what the schema registry says."}, \
    {"key_format", SETTING_TEXT, .choices = SETTING_CHOICES("json", "avro", "text", "bytes"), .identity = true, \
     .help = "Of the keys. By default as each key's content suggests."}, \
    {"envelope", SETTING_TEXT, .choices = SETTING_CHOICES("debezium"), .identity = true, \
     .help = "The values are change events, which the table is to follow."}, \
    {"add", SETTING_PAIRS, .identity = true, \
     .help = "Fields to add, each as one of `key`, `headers`, `time`, `topic`, `partition` and `offset`."}
/* clang-format on */

/* Checks a collection's KAFKA_MESSAGE_SETTINGS. Fails with a config error. */
bool kafka_message_check_settings(const json_t *collection, GError **error);

/* Whether any table of the collection matches rows by a key, which may be the one that Debezium's messages name. */
bool kafka_message_has_key(const ConnectorContext *source);

/* Says in the plan what its rows will be like. Call this last, once the plan has its batches. `partition_count` is that
 * of all the collection's topics together. */
bool kafka_message_plan(ConnectorContext *source, Plan *plan, unsigned partition_count, GError **error);

typedef struct KafkaMessageReader KafkaMessageReader;

/* Returns a reader that emits the messages of one partition as rows of `batch`. It borrows its arguments. */
KafkaMessageReader *kafka_message_reader_new(const ConnectorContext *source, Batch *batch, int partition);

/* Frees the reader, and records the fields that it has seen in the batch's accumulator. */
void kafka_message_reader_free(KafkaMessageReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaMessageReader, kafka_message_reader_free)

/* Emits the row or the tombstone in `message`. A message that cannot be decoded is emitted as a row that could not be
 * parsed. Fails if the batch does not take the row, if the schema registry fails, or if no row can follow an event. */
bool kafka_message_read(KafkaMessageReader *reader, const rd_kafka_message_t *message, GError **error);

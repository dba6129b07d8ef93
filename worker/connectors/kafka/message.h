/* Makes rows of Kafka's messages.
 *
 * A message's value is a JSON object, which becomes the row. The collection's setting `add` gives the row further
 * fields, from the message's metadata: its key, headers, time, topic, partition or offset.
 *
 * A message with no value is a tombstone. If the collection has a key, the tombstone removes the row with that key, and
 * otherwise it is ignored. The values of the key's fields have to come from the message's key:
 *
 *     collection's key   message's key                 row that is removed
 *     [id]               7                             {"id": "7"}
 *     [id]               "a7"  (with its quotes)       {"id": "a7"}
 *     [id]               {"id": 7}                     {"id": 7}
 *     [id, region]       {"id": 7, "region": "eu"}     {"id": 7, "region": "eu"}
 *
 * A field of the key that is named in `add` is taken from the metadata, as it is for any other row. */
#pragma once

#include "worker/connectors/kafka/rdkafka.h"
#include "worker/interface/connector.h"

/* The rows of a collection's settings that say how its messages become rows. */
/* clang-format off */
#define KAFKA_MESSAGE_SETTINGS \
    {"add", SETTING_PAIRS, .identity = true, \
     .help = "Fields to add, each as one of `key`, `headers`, `time`, `topic`, `partition` and `offset`."}
/* clang-format on */

/* Checks a collection's KAFKA_MESSAGE_SETTINGS. Fails with a config error. */
bool kafka_message_check_settings(const json_t *collection, GError **error);

/* Says in the plan what its rows will be like. Call this last, once the plan has its batches. `partition_count` is that
 * of all the collection's topics together. */
bool kafka_message_plan(ConnectorContext *source, Plan *plan, unsigned partition_count, GError **error);

typedef struct KafkaMessageReader KafkaMessageReader;

/* Returns a reader that emits the messages of one partition as rows of `batch`. It borrows its arguments. */
KafkaMessageReader *kafka_message_reader_new(const ConnectorContext *source, Batch *batch, int partition);

/* Frees the reader, and records the fields that it has seen in the batch's accumulator. */
void kafka_message_reader_free(KafkaMessageReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaMessageReader, kafka_message_reader_free)

/* Emits the row or the tombstone in `message`. A value that is not a JSON object is emitted as a row that could not be
 * parsed. Fails if the batch does not take the row. */
bool kafka_message_read(KafkaMessageReader *reader, const rd_kafka_message_t *message, GError **error);

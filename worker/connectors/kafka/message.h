/* Makes rows of Kafka's messages.
 *
 * A message's value is a JSON object, which becomes the row. The collection's setting `add` gives the row further
 * fields, from the message's metadata: its key, headers, time, partition or offset.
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

#include <librdkafka/rdkafka.h>

#include "worker/interface/connector.h"

/* The plan's `place`, by which errors and dead letters say where a row came from. */
#define KAFKA_MESSAGE_PLACE "partition %s, offset %s"

/* Checks the setting `add`, which is {field: kind of metadata} or NULL. Fails with a config error for an
 * unknown kind. */
bool kafka_message_check_added_fields(const json_t *add, GError **error);

typedef struct KafkaMessageReader KafkaMessageReader;

/* Returns a reader that emits the messages of one partition as rows of `batch`. `add` is that setting, and `key` is the
 * array of the collection's key fields. Either may be NULL. The reader borrows all three. */
KafkaMessageReader *kafka_message_reader_new(Batch *batch, int partition, const json_t *add, const json_t *key);

/* Frees the reader, and records the fields that it has seen in the batch's accumulator. */
void kafka_message_reader_free(KafkaMessageReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaMessageReader, kafka_message_reader_free)

/* Emits the row or the tombstone in `message`. A value that is not a JSON object is emitted as a row that could not be
 * parsed. Fails if the batch does not take the row. */
bool kafka_message_read(KafkaMessageReader *reader, const rd_kafka_message_t *message, GError **error);

/* From Kafka's messages to rows. */
#pragma once

#include "worker/connectors/kafka/client.h"
#include "worker/format/json/json_records.h"

#define MESSAGE_PLACE "partition %s, offset %s"

typedef struct {
    const json_t *settings;
    const json_t *key; /* the collection's fields, if a tombstone is to remove a row; else NULL */
    JsonRecords *records;
    const char *label; /* see json_records_place() */
    const rd_kafka_message_t *message;
} MessageReader;

/* Has the reader's records take the fields of `add`. */
void message_reader_prepare(MessageReader *reader);
bool message_read(MessageReader *reader, const rd_kafka_message_t *message, GError **error);

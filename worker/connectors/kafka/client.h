/* Connects to a Kafka cluster with librdkafka, asks it about its brokers and topics, and classifies its errors.
 *
 * Connecting takes longer than most tasks do, and `on_arrival` asks for a topic's offsets again and again. So a process
 * keeps one client between tasks, and replaces it only when it needs another. */
#pragma once

#include "common/base/json.h"
#include "common/config/setting.h"
#include "worker/connectors/kafka/rdkafka.h"

extern const Setting KAFKA_CONNECTION_SETTINGS[];

/* Returns a consumer or a producer for the settings `connection`. The client is borrowed, and is valid until the next
 * call. No broker has been reached yet, so this fails only if librdkafka refuses the settings.
 *
 * Each message given to a producer must have as its opaque pointer an rd_kafka_resp_err_t. The outcome of the delivery
 * is stored there when the client is polled or flushed. */
rd_kafka_t *kafka_client_connect(const json_t *connection, rd_kafka_type_t type, GError **error);

/* Sets an error for `code`, which the present client has returned, and returns false. The message includes what the
 * client last reported about its brokers, since a refused login or certificate shows in `code` only as a timeout.
 *
 * A topic that is unknown or forbidden gives ERROR_PERMANENT, a refused login ERROR_AUTH, and all else
 * ERROR_TRANSIENT. */
bool kafka_client_fail(rd_kafka_resp_err_t code, GError **error);

/* Sets `*count` to the number of brokers in the cluster. Fails if none answers within 10 seconds. */
bool kafka_client_count_brokers(rd_kafka_t *client, int *count, GError **error);

/* The offsets that one partition holds at present. */
typedef struct {
    int64_t low;  /* the earliest that it still has */
    int64_t high; /* the one that its next message will get */
} PartitionOffsets;

/* Returns a new array with the PartitionOffsets of each partition of `topic`, in the order of their numbers. Fails if
 * the topic does not exist, or if a request is not answered within 10 seconds. */
GArray *kafka_client_list_partitions(rd_kafka_t *client, const char *topic, GError **error);

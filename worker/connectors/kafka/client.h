/* A client of a Kafka cluster (librdkafka). */
#pragma once

#include <librdkafka/rdkafka.h>

#include "common/base/json.h"
#include "common/config/setting.h"

enum { KAFKA_TIMEOUT_MS = 10 * 1000 };

extern const Setting KAFKA_CONNECTION_SETTINGS[];

/* Borrowed: the last one is kept for the slot's next task, since connecting takes longer than a look. A
 * message's opaque pointer is where a producer puts its outcome. */
rd_kafka_t *kafka_connect(const json_t *connection, rd_kafka_type_t type, GError **error);

/* Fails with `code`, and with whatever the client has said of its brokers. */
bool kafka_fail(rd_kafka_resp_err_t code, GError **error);

/* [[low, high]] of a topic's partitions. With a NULL topic, an element for each of the brokers. */
json_t *kafka_list_partitions(rd_kafka_t *client, const char *topic, GError **error);

/* Connects to a Kafka cluster with librdkafka, sets its deadlines, and classifies its errors.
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
 * ERROR_TRANSIENT. The client is then retired, so that a retry starts with no stale connection or leader. */
bool kafka_client_fail(rd_kafka_resp_err_t code, GError **error);

/* Makes the next kafka_client_connect() replace the present client, which reports no further delivery. */
void kafka_client_retire(void);

/* The present client's deadline for one request, which is the connection's `request_timeout`. */
int kafka_client_timeout_ms(void);

/* How long the present client waits for a message to come or to be delivered. That allows for a change of leader. */
int kafka_client_patience_ms(void);

/* Sets `*count` to the number of brokers in the cluster. Fails if none answers in time. */
bool kafka_client_count_brokers(rd_kafka_t *client, int *count, GError **error);

/* Returns a new handle on a topic. No broker is asked, so this fails only for a name that no topic can have. */
rd_kafka_topic_t *kafka_client_open_topic(rd_kafka_t *client, const char *name, GError **error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_topic_t, rdkafka.topic_destroy)

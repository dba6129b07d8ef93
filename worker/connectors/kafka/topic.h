/* Asks a Kafka cluster about its topics: which there are, what offsets they hold, their ids, and how they are cleaned.
 *
 * Every request has the connection's `request_timeout` as its deadline. */
#pragma once

#include "worker/connectors/kafka/client.h"
#include "worker/interface/connector.h"

/* The offsets that one partition holds at present. */
typedef struct {
    int64_t low;  /* the earliest that it still has */
    int64_t high; /* the one after the last that can be read. An open transaction holds it back */
} PartitionOffsets;

typedef struct {
    char *name;
    int32_t leader;     /* a broker that leads one of its partitions, or -1 */
    GArray *partitions; /* of PartitionOffsets, in the order of their numbers */
} KafkaTopic;

/* Returns a new array with a KafkaTopic for the collection's `topic`, or for each that matches its `topics`, in the
 * order of their names. Fails with ERROR_PERMANENT if a topic that is named does not exist, or if none matches. */
GPtrArray *kafka_topics_list(const ConnectorContext *source, GError **error);

/* Returns the number of partitions that an array of KafkaTopic has in all. */
unsigned kafka_topics_count_partitions(const GPtrArray *topics);

/* Sets `*id` to the id that the topic `name` was given when it was made, newly allocated. It is NULL if the broker has
 * no ids, as before Kafka 2.8. */
bool kafka_topic_find_id(rd_kafka_t *client, const char *name, char **id, GError **error);

/* How a broker removes a topic's old messages. */
typedef struct {
    bool is_known;        /* if the broker will not say, the other members assume the worst */
    bool compacts;        /* it removes a message once a later one has the same key, and in the end a tombstone too */
    bool expires;         /* it removes the oldest messages, whatever their keys */
    int64_t tombstone_ms; /* the least time for which compaction keeps a tombstone */
    int64_t lag_ms;       /* the least time for which it keeps any message */
} TopicCleanup;

bool kafka_topic_find_cleanup(rd_kafka_t *client, const KafkaTopic *topic, TopicCleanup *cleanup, GError **error);

#include "worker/connectors/kafka/kafka.h"

#include "common/base/error.h"
#include "worker/connectors/kafka/client.h"
#include "worker/connectors/kafka/message.h"
#include "worker/connectors/kafka/read.h"
#include "worker/connectors/kafka/schema_registry.h"
#include "worker/connectors/kafka/topic.h"
#include "worker/connectors/kafka/write.h"

static const Setting KAFKA_COLLECTION_SETTINGS[] = {
    {"topic", SETTING_TEXT, .identity = true, .importance = "high", .help = "The topic."},
    {"topics", SETTING_NAMES, .help = "In place of `topic`: names, or patterns as `orders.*`. `!` leaves topics out."},
    KAFKA_MESSAGE_SETTINGS,
    {"batch_rows", SETTING_INTEGER, .default_value = "100000", .min = 1, .max = INT32_MAX,
     .help = "How many offsets go in a batch."},
    {},
};

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    bool has_topics = json_array_size(json_get(collection, "topics")) > 0;
    if (!json_get(collection, "topic") && !has_topics)
        return fail_setting(error, "topic", "is missing. Name one topic, or several in topics");
    if (json_get(collection, "topic") && json_get(collection, "topics"))
        return fail_setting(error, "topics", "cannot be used with topic. Remove one of them");

    if (!kafka_message_check_settings(collection, error))
        return false;
    if (json_get(collection, "watermark"))
        return fail_setting(error, "watermark", "has no use here: offsets are the position");
    return true;
}

static bool count_brokers(const ConnectorContext *source, int *count, GError **error)
{
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return false;
    if (!kafka_client_count_brokers(client, count, error))
        return fail_while(error, "asking %s about its brokers", source->name);
    return true;
}

static char *describe_topics(const ConnectorContext *source, GError **error)
{
    g_autoptr(GPtrArray) topics = kafka_topics_list(source, error);
    if (!topics)
        return NULL;

    unsigned partition_count = kafka_topics_count_partitions(topics);
    if (topics->len == 1)
        return g_strdup_printf("a Kafka topic of %u partitions", partition_count);
    return g_strdup_printf("%u Kafka topics of %u partitions in all", topics->len, partition_count);
}

/* Tries the connection. If a collection is being checked, this also tries its topics. */
static char *ping(ConnectorContext *source, GError **error)
{
    if (json_get(source->settings, "topic") || json_get(source->settings, "topics"))
        return describe_topics(source, error);

    int broker_count = 0;
    if (!count_brokers(source, &broker_count, error))
        return NULL;
    return g_strdup_printf("a Kafka cluster of %d brokers", broker_count);
}

/* Returns the change marker for `on_arrival`: the end offset of each partition, as "[[15],[70]]". The earliest offsets
 * are left out, because they move when old messages expire, which is no reason to run. */
static char *peek(ConnectorContext *source, Peek *look, GError **error)
{
    g_autoptr(GPtrArray) topics = kafka_topics_list(source, error);
    if (!topics)
        return NULL;

    json_auto_t *ends = json_array();
    list_each (const KafkaTopic, topic, topics) {
        for (unsigned i = 0; i < topic->partitions->len; i++) {
            const PartitionOffsets *offsets = &g_array_index(topic->partitions, PartitionOffsets, i);
            json_array_append_new(ends, json_pack("[I]", (json_int_t)offsets->high));
        }
    }
    return json_format(ends);
}

const Connector KAFKA_CONNECTOR = {
    .spec =
        {
            .name = "kafka",
            .help = "A topic of JSON messages.",
            .connection_settings = KAFKA_CONNECTION_SETTINGS,
            .collection_settings = KAFKA_COLLECTION_SETTINGS,
            .check_connection = schema_registry_check,
            .needs_coordinator = schema_registry_needs_coordinator,
            .check_collection = check_collection,
            .capabilities = CAN_READ | CAN_BATCHES | CAN_CHECKPOINT | CAN_DELETES | CAN_PEEK | CAN_COUNT |
                            CAN_EVALUATE | CAN_WRITE | CAN_REMOVE,
            .target_settings = KAFKA_TARGET_SETTINGS,
        },
    .inspect = &(const InspectOps){.ping = ping},
    .read = &(const ReadOps){.batches = kafka_read_plan, .read = kafka_read_batch},
    .write = &(const WriteOps){.write = kafka_write},
    .arrival = &(const ArrivalOps){.peek = peek},
};

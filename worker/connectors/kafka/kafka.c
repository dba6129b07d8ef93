#include "worker/connectors/kafka/kafka.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/kafka/message.h"
#include "worker/connectors/kafka/write.h"

enum { MAX_BATCHES_IN_PARTITION = 200, SILENCE_MS = 30 * 1000 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_message_t, rd_kafka_message_destroy)

static const Setting COLLECTION[] = {
    {"topic", SETTING_TEXT, .required = true, .identity = true, .help = "The topic."},
    {"add", SETTING_PAIRS, .identity = true,
     .help = "Fields to add, each as one of `key`, `headers`, `time`, `partition` and `offset`."},
    {"batch_rows", SETTING_INTEGER, .default_value = "100000", .min = 1, .max = INT32_MAX,
     .help = "How many offsets go in a batch."},
    {},
};

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    json_each_member (field, part, json_get(collection, "add"))
        if (!g_strv_contains(SETTING_CHOICES("key", "headers", "time", "partition", "offset"), json_string_value(part)))
            return fail_setting(error, "add", "must give %s one of key, headers, time, partition and offset", field);
    return !json_get(collection, "watermark") ||
           fail_setting(error, "watermark", "has no use here: offsets are the position");
}

static json_t *list_partitions(const ConnectorContext *source, GError **error)
{
    const char *topic = json_text(source->settings, "topic");
    rd_kafka_t *client = kafka_connect(source->connection, RD_KAFKA_CONSUMER, error);
    json_t *partitions = client ? kafka_list_partitions(client, topic, error) : NULL;
    if (!partitions)
        error_add_context(error, "asking %s about %s", source->name, topic ?: "its brokers");
    return partitions;
}

static char *ping(ConnectorContext *source, GError **error)
{
    json_auto_t *brokers = list_partitions(source, error);
    return brokers ? g_strdup_printf("a Kafka cluster of %zu brokers", json_array_size(brokers)) : NULL;
}

static char *peek(ConnectorContext *source, int64_t *wait_ms, GError **error)
{
    json_auto_t *partitions = list_partitions(source, error);
    json_each (ends, partitions)
        json_array_remove(ends, 0);
    return partitions ? json_format(partitions) : NULL;
}

static bool fail_gap(int partition, int64_t from, int64_t to, GError **error)
{
    return fail(error, ERROR_PERMANENT,
                "partition %d no longer has the offsets %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT
                ", which were never read. To go on without them, set p%d to %" G_GINT64_FORMAT
                " with tidemark checkpoint set",
                partition, from, to - 1, partition, to);
}

static bool plan_partition(const ConnectorContext *source, const json_t *checkpoint, int partition, int64_t low,
                           int64_t high, Plan *plan, GError **error)
{
    g_autofree char *name = g_strdup_printf("p%d", partition);
    int64_t from = checkpoint ? json_int(checkpoint, name) : low, step = json_int(source->settings, "batch_rows");
    if (from < low)
        return fail_gap(partition, from, low, error);
    if (from > high)
        return fail(error, ERROR_PERMANENT,
                    "partition %d ends at offset %" G_GINT64_FORMAT ", before the checkpoint's %" G_GINT64_FORMAT
                    ", as when a topic is made anew. To start over, set p%d to %" G_GINT64_FORMAT
                    " with tidemark checkpoint set",
                    partition, high, from, partition, low);
    /* A complete read is never cut, since it must land whole to tell the rows that are there already. */
    if (checkpoint && (high - from) / step >= MAX_BATCHES_IN_PARTITION) {
        high = from + step * MAX_BATCHES_IN_PARTITION;
        plan->accumulator->has_more = true;
    }
    for (step = MAX(step, (high - from) / MAX_BATCHES_IN_PARTITION); from < high; from += step)
        json_array_append_new(plan->batches, json_pack("{si sI sI}", "partition", partition, "from", (json_int_t)from,
                                                       "to", (json_int_t)MIN(from + step, high)));
    return json_object_set_new(plan->accumulator->state, name, json_integer(high)) == 0;
}

static const json_t *key_for_tombstones(const json_t *settings)
{
    return into_is_keyed(settings, false) ? into_source_key(settings) : NULL;
}

static bool batches(ConnectorContext *source, Plan *plan, GError **error)
{
    json_auto_t *partitions = list_partitions(source, error);
    plan_stream(plan)->format = ROWS_JSON;
    plan->is_incremental = true;
    plan_stream(plan)->place_format = MESSAGE_PLACE;
    plan->ignores_checkpoint = collection_replaces_table(source->collection);
    if (key_for_tombstones(source->settings))
        plan_expect_tombstones(plan, source, NULL);
    json_each (ends, partitions)
        if (!plan_partition(source, plan->ignores_checkpoint ? NULL : source->checkpoint, (int)ends_index,
                            json_integer_value(json_array_get(ends, 0)), json_integer_value(json_array_get(ends, 1)),
                            plan, error))
            return false;
    return partitions != NULL;
}

/* Offsets have holes, from compaction and from transactions' markers, so the end may show only by what lies past it. */
static bool consume(rd_kafka_topic_t *topic, const json_t *spec, MessageReader *reader, GError **error)
{
    int partition = (int)json_int(spec, "partition");
    for (int64_t next = json_int(spec, "from"), end = json_int(spec, "to"); next < end;) {
        g_autoptr(rd_kafka_message_t) message = rd_kafka_consume(topic, partition, SILENCE_MS);
        if (!message)
            return kafka_fail(RD_KAFKA_RESP_ERR__TIMED_OUT, error);
        if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
            message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE)
            return fail(error, ERROR_STALE_PLAN, "partition %d no longer has offset %" G_GINT64_FORMAT, partition,
                        next);
        bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
        if (message->err && !is_at_end)
            return kafka_fail(message->err, error);
        if (!is_at_end && message->offset >= next && message->offset < end && !message_read(reader, message, error))
            return false;
        next = MAX(next, message->offset + !is_at_end);
    }
    return true;
}

static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    rd_kafka_t *client = kafka_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return false;
    g_autoptr(JsonRecords) records = json_records_new(batch, NULL);
    int partition = (int)json_int(batch->spec, "partition");
    g_autofree char *label = g_strdup_printf("the message at partition %d, offset ", partition);
    MessageReader reader = {source->settings, key_for_tombstones(source->settings), records, label};
    message_reader_prepare(&reader);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, json_text(source->settings, "topic"), NULL);
    bool is_read = rd_kafka_consume_start(topic, partition, json_int(batch->spec, "from")) == 0
                       ? consume(topic, batch->spec, &reader, error)
                       : kafka_fail(rd_kafka_last_error(), error);
    rd_kafka_consume_stop(topic, partition);
    rd_kafka_topic_destroy(topic);
    return is_read || fail_while(error, "reading %s", json_text(source->settings, "topic"));
}

const Connector KAFKA_CONNECTOR = {
    .spec = {"kafka", "A topic of JSON messages.", KAFKA_CONNECTION_SETTINGS, COLLECTION, NULL, check_collection,
             .capabilities = CAN_READ | CAN_BATCHES | CAN_CHECKPOINT | CAN_DELETES | CAN_PEEK | CAN_COUNT |
                             CAN_EVALUATE | CAN_WRITE | CAN_REMOVE,
             .target_settings = KAFKA_TARGET_SETTINGS},
    .inspect = &(const InspectOps){.ping = ping},
    .read = &(const ReadOps){.batches = batches, .read = read_batch},
    .write = &(const WriteOps){.write = kafka_write},
    .arrival = &(const ArrivalOps){.peek = peek},
};

#include "worker/connectors/kafka/read.h"

#include "common/base/error.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/kafka/client.h"
#include "worker/connectors/kafka/message.h"

enum {
    MAX_BATCHES_IN_PARTITION = 200,
    MAX_SILENCE_MS = 30 * 1000,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_message_t, rdkafka.message_destroy)

/* Some offsets of one partition. A batch's spec is one of these. */
typedef struct {
    int partition;
    int64_t from; /* the first offset */
    int64_t to;   /* the offset after the last */
} OffsetRange;

static json_t *range_to_spec(OffsetRange range)
{
    return json_pack("{si sI sI}", "partition", range.partition, "from", (json_int_t)range.from, "to",
                     (json_int_t)range.to);
}

static OffsetRange range_from_spec(const json_t *spec)
{
    return (OffsetRange){
        .partition = (int)json_int(spec, "partition"),
        .from = json_int(spec, "from"),
        .to = json_int(spec, "to"),
    };
}

GArray *kafka_read_list_partitions(const ConnectorContext *source, GError **error)
{
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return NULL;

    const char *topic = json_text(source->settings, "topic");
    GArray *partitions = kafka_client_list_partitions(client, topic, error);
    if (!partitions)
        error_add_context(error, "asking %s about %s", source->name, topic);
    return partitions;
}

/* Fails unless a read of a partition can go on from `position`, the offset in its checkpoint. */
static bool check_position(int partition, int64_t position, PartitionOffsets offsets, GError **error)
{
    if (position < offsets.low)
        return fail(error, ERROR_PERMANENT,
                    "partition %d no longer has the offsets %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT
                    ", which were never read. To go on without them, set p%d to %" G_GINT64_FORMAT
                    " with tidemark checkpoint set",
                    partition, position, offsets.low - 1, partition, offsets.low);

    if (position > offsets.high)
        return fail(error, ERROR_PERMANENT,
                    "partition %d ends at offset %" G_GINT64_FORMAT ", before the checkpoint's %" G_GINT64_FORMAT
                    ", as when a topic is made anew. To start over, set p%d to %" G_GINT64_FORMAT
                    " with tidemark checkpoint set",
                    partition, offsets.high, position, partition, offsets.low);
    return true;
}

/* Cuts `range` into batches of `batch_rows` offsets, or into larger ones if there would be too many. */
static void add_batches(OffsetRange range, int64_t batch_rows, Plan *plan)
{
    int64_t batch_size = MAX(batch_rows, (range.to - range.from) / MAX_BATCHES_IN_PARTITION);
    for (int64_t from = range.from; from < range.to; from += batch_size) {
        OffsetRange piece = {.partition = range.partition, .from = from, .to = MIN(from + batch_size, range.to)};
        json_array_append_new(plan->batches, range_to_spec(piece));
    }
}

/* Adds the batches of one partition to the plan, and puts the offset at which they end in the new checkpoint. */
static bool plan_partition(const ConnectorContext *source, int partition, PartitionOffsets offsets, Plan *plan,
                           GError **error)
{
    g_autofree char *checkpoint_field = g_strdup_printf("p%d", partition);
    int64_t batch_rows = json_int(source->settings, "batch_rows");
    OffsetRange range = {.partition = partition, .from = offsets.low, .to = offsets.high};

    bool is_incremental = source->checkpoint && !plan->ignores_checkpoint;
    if (is_incremental) {
        /* A partition that is new since the last run is not in the checkpoint, and so is read from offset 0. */
        range.from = json_int(source->checkpoint, checkpoint_field);
        if (!check_position(partition, range.from, offsets, error))
            return false;

        /* Only an incremental read is cut short. A complete one must land whole, to tell which rows are
         * there already. */
        if ((range.to - range.from) / batch_rows >= MAX_BATCHES_IN_PARTITION) {
            range.to = range.from + batch_rows * MAX_BATCHES_IN_PARTITION;
            plan->accumulator->has_more = true;
        }
    }

    add_batches(range, batch_rows, plan);
    json_object_set_new(plan->accumulator->state, checkpoint_field, json_integer(range.to));
    return true;
}

bool kafka_read_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(GArray) partitions = kafka_read_list_partitions(source, error);
    if (!partitions)
        return false;

    plan_stream(plan)->format = ROWS_JSON;
    plan->is_incremental = true;
    plan_stream(plan)->place_format = g_strdup(KAFKA_MESSAGE_PLACE);
    plan->ignores_checkpoint = collection_replaces_table(source->collection);

    for (unsigned i = 0; i < partitions->len; i++)
        if (!plan_partition(source, (int)i, g_array_index(partitions, PartitionOffsets, i), plan, error))
            return false;
    return kafka_message_plan(source, plan, partitions->len, error);
}

/* Passes each message in `range` to `reader`. Consuming must already have been started at the range's first offset.
 *
 * Offsets have holes, left by compaction and by the markers of transactions, so the range's last offset may never come.
 * Its end then shows only by what lies past it: a later message, or the end of the partition. */
static bool consume_range(rd_kafka_topic_t *topic, OffsetRange range, KafkaMessageReader *reader, GError **error)
{
    int64_t next_offset = range.from;
    while (next_offset < range.to) {
        g_autoptr(rd_kafka_message_t) message = rdkafka.consume(topic, range.partition, MAX_SILENCE_MS);
        if (!message)
            return kafka_client_fail(RD_KAFKA_RESP_ERR__TIMED_OUT, error);

        /* The offset that comes with the end of a partition is the one that its next message will get. */
        if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            next_offset = MAX(next_offset, message->offset);
            continue;
        }

        if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
            message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE)
            return fail(error, ERROR_STALE_PLAN, "partition %d no longer has offset %" G_GINT64_FORMAT, range.partition,
                        next_offset);
        if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
            return kafka_client_fail(message->err, error);

        bool is_wanted = message->offset >= next_offset && message->offset < range.to;
        if (is_wanted && !kafka_message_read(reader, message, error))
            return false;
        next_offset = MAX(next_offset, message->offset + 1);
    }
    return true;
}

/* Starts to consume a partition, passes the messages in `range` to `reader`, and stops again. */
static bool read_range(rd_kafka_t *client, const char *topic_name, OffsetRange range, KafkaMessageReader *reader,
                       GError **error)
{
    rd_kafka_topic_t *topic = rdkafka.topic_new(client, topic_name, NULL);

    bool is_read = false;
    if (rdkafka.consume_start(topic, range.partition, range.from) == 0)
        is_read = consume_range(topic, range, reader, error);
    else
        kafka_client_fail(rdkafka.last_error(), error);

    rdkafka.consume_stop(topic, range.partition);
    rdkafka.topic_destroy(topic);
    return is_read;
}

bool kafka_read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return false;

    OffsetRange range = range_from_spec(batch->spec);
    g_autoptr(KafkaMessageReader) reader = kafka_message_reader_new(source, batch, range.partition);

    const char *topic = json_text(source->settings, "topic");
    if (!read_range(client, topic, range, reader, error))
        return fail_while(error, "reading %s", topic);
    return true;
}

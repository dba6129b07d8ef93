#include "worker/connectors/kafka/read.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/kafka/checkpoint.h"
#include "worker/connectors/kafka/compaction.h"
#include "worker/connectors/kafka/fetch.h"
#include "worker/connectors/kafka/message.h"

enum {
    MAX_BATCHES_IN_PARTITION = 200,
    MAX_BATCHES = 50000, /* in all, unless there are more partitions than that */
};

/* What one batch is to read. Its texts are borrowed. */
typedef struct {
    OffsetRange range;
    const char *topic_id;        /* as it was when the plan was made; NULL if the broker has no ids */
    int64_t partition_number;    /* the partition's place in Stream.partition_names, from 1 */
    int64_t holes_count_from_ms; /* for compaction_check_hole() */
    int64_t events_lost_from_ms; /* from Compaction */
    bool may_read_all;           /* for compaction_check_hole() */
    bool checks_keys;            /* absent rows are to be removed unasked, if compaction goes by the collection's key */
} BatchSpec;

static json_t *spec_to_json(BatchSpec spec)
{
    return json_pack("{ss si sI sI ss* sI sI sI sb sb}", "topic", spec.range.topic, "partition", spec.range.partition,
                     "from", (json_int_t)spec.range.from, "to", (json_int_t)spec.range.to, "topic_id", spec.topic_id,
                     "number", (json_int_t)spec.partition_number, "holes_count_from",
                     (json_int_t)spec.holes_count_from_ms, "events_lost_from", (json_int_t)spec.events_lost_from_ms,
                     "may_read_all", spec.may_read_all, "checks_keys", spec.checks_keys);
}

static BatchSpec spec_from_json(const json_t *json)
{
    return (BatchSpec){
        .range.topic = json_text(json, "topic"),
        .range.partition = (int)json_int(json, "partition"),
        .range.from = json_int(json, "from"),
        .range.to = json_int(json, "to"),
        .topic_id = json_text(json, "topic_id"),
        .partition_number = json_int(json, "number"),
        .holes_count_from_ms = json_int(json, "holes_count_from"),
        .events_lost_from_ms = json_int(json, "events_lost_from"),
        .may_read_all = json_flag(json, "may_read_all"),
        .checks_keys = json_flag(json, "checks_keys"),
    };
}

/* A plan while it is being made. */
typedef struct {
    const ConnectorContext *source;
    rd_kafka_t *client;
    Plan *plan;
    const Compaction *compaction;
    bool follows_checkpoint;
    int64_t max_batches; /* in one partition */
} Planner;

/* Cuts the range of `spec` into batches of `batch_rows` offsets, or into larger ones if there would be too many.
 * Returns the offset at which the last one ends. */
static int64_t add_batches(const Planner *planner, BatchSpec spec)
{
    Plan *plan = planner->plan;
    int64_t batch_rows = json_int(planner->source->settings, "batch_rows");
    int64_t start = spec.range.from;
    int64_t end = spec.range.to;

    /* A complete read must land whole, to tell which rows are there already. So must one with a key, or it might leave
     * an older version in one partition to a later run than the newer one in another. */
    bool may_stop_short = planner->follows_checkpoint && !plan_stream(plan)->has_send_times;
    if (may_stop_short && (end - start) / batch_rows >= planner->max_batches) {
        end = start + batch_rows * planner->max_batches;
        plan->accumulator->has_more = true;
    }

    int64_t batch_size = MAX(batch_rows, (end - start + planner->max_batches - 1) / planner->max_batches);
    for (int64_t from = start; from < end; from += batch_size) {
        spec.range.from = from;
        spec.range.to = MIN(from + batch_size, end);
        json_array_append_new(plan->batches, spec_to_json(spec));
    }
    return end;
}

/* Adds a partition to the stream's names, and returns its number there. */
static int64_t name_partition(const Planner *planner, const KafkaTopic *topic, unsigned partition)
{
    Names *names = plan_stream(planner->plan)->partition_names;
    if (json_get(planner->source->settings, "topics"))
        json_array_append_new(names, json_sprintf("topic %s, partition %u", topic->name, partition));
    else
        json_array_append_new(names, json_sprintf("partition %u", partition));
    return (int64_t)json_array_size(names);
}

/* Adds the batches of one topic to the plan, and puts the offsets at which they end in the new checkpoint. */
static bool plan_topic(const Planner *planner, const KafkaTopic *topic, GError **error)
{
    const ConnectorContext *source = planner->source;
    const Compaction *compaction = planner->compaction;
    json_t *state = planner->plan->accumulator->state;

    g_autofree char *id = NULL;
    if (!kafka_topic_find_id(planner->client, topic->name, &id, error))
        return fail_while(error, "asking %s about %s", source->name, topic->name);
    if (planner->follows_checkpoint &&
        !kafka_checkpoint_check(source, planner->client, topic, id, compaction->is_table_like, error))
        return false;
    kafka_checkpoint_set_id(source, state, topic->name, id);

    for (unsigned i = 0; i < topic->partitions->len; i++) {
        PartitionOffsets offsets = g_array_index(topic->partitions, PartitionOffsets, i);
        BatchSpec spec = {
            .range = {.topic = topic->name, .partition = (int)i, .from = offsets.low, .to = offsets.high},
            .topic_id = id,
            .partition_number = name_partition(planner, topic, i),
            .holes_count_from_ms = json_int(compaction->holes_count_from_ms, topic->name),
            .events_lost_from_ms = json_int(compaction->events_lost_from_ms, topic->name),
            .may_read_all = compaction->may_read_all,
            .checks_keys = !planner->follows_checkpoint && compaction->may_read_all &&
                           !compaction_has_explicit_rules(source->collection),
        };
        if (planner->follows_checkpoint)
            spec.range.from = kafka_checkpoint_position(source, topic, i);

        int64_t end = add_batches(planner, spec);
        kafka_checkpoint_set_position(source, state, topic->name, i, end);
    }
    return true;
}

bool kafka_read_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    int64_t read_at_ms = g_get_real_time() / G_TIME_SPAN_MILLISECOND;
    g_autoptr(GPtrArray) topics = kafka_topics_list(source, error);
    if (!topics)
        return false;
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return false;

    Stream *stream = plan_stream(plan);
    stream->format = ROWS_JSON;
    stream->has_send_times = kafka_message_has_key(source);
    json_replace(&stream->partition_names, json_array());
    plan->is_incremental = true;
    plan->ignores_checkpoint = collection_replaces_table(source->collection);

    g_auto(Compaction) compaction = {0};
    if (!compaction_plan(source, client, topics, read_at_ms, plan, &compaction, error))
        return false;

    unsigned partition_count = kafka_topics_count_partitions(topics);
    Planner planner = {
        .source = source,
        .client = client,
        .plan = plan,
        .compaction = &compaction,
        .follows_checkpoint = source->checkpoint && !plan->ignores_checkpoint,
        .max_batches = CLAMP(MAX_BATCHES / MAX(partition_count, 1), 1, MAX_BATCHES_IN_PARTITION),
    };
    list_each (const KafkaTopic, topic, topics)
        if (!plan_topic(&planner, topic, error))
            return false;

    return kafka_message_plan(source, plan, partition_count, error);
}

/* One batch while it is being read. */
typedef struct {
    const ConnectorContext *source;
    Batch *batch;
    BatchSpec spec;
    KafkaMessageReader *reader;
    const rd_kafka_message_t *message; /* the one that the reader is making a row of */
    int64_t next_offset;               /* the one that is to come, unless it is a hole */
} BatchRead;

/* The `emit` of the batch that the message reader is given. Passes the row on with its message's place and time. */
static bool emit_placed_row(Batch *readers_batch, const Row *row, GError **error)
{
    const BatchRead *read = readers_batch->runner;
    if (read->spec.checks_keys && compaction_is_by_other_key(read->source, read->message, row))
        read->batch->accumulator->is_partial = true;

    /* An offset past 2^40 overflows into the partition. It then names the wrong place, but keeps a batch's order. */
    Row placed = *row;
    placed.number = ROW_NUMBER(read->spec.partition_number, 0) + read->message->offset;
    placed.sent_at_ms = MAX(rdkafka.message_timestamp(read->message, NULL), 0);
    return read->batch->emit(read->batch, &placed, error);
}

/* Fails if the offsets before `offset` have left a hole that may be a lost tombstone, and notes one that may be
 * a lost change event. */
static bool check_no_hole_before(const BatchRead *read, int64_t offset, GError **error)
{
    if (offset == read->next_offset)
        return true;

    if (compaction_time_has_come(read->spec.events_lost_from_ms))
        read->batch->accumulator->may_lack_events = true;
    return compaction_check_hole(read->spec.range.topic, read->spec.holes_count_from_ms, read->spec.may_read_all,
                                 error);
}

/* The MessageHandler of a BatchRead. */
static bool read_message(void *context, const rd_kafka_message_t *message, GError **error)
{
    BatchRead *read = context;
    if (!check_no_hole_before(read, message->offset, error))
        return false;
    read->next_offset = message->offset + 1;

    /* Hashing every message would be slow. The range may end in a hole, so its first message stands in for its last. */
    bool is_first = read->message == NULL;
    bool is_last = read->next_offset == read->spec.range.to;
    if (!read->spec.topic_id && (is_first || is_last))
        kafka_checkpoint_set_last(read->source, read->batch->accumulator->state, read->spec.range.topic, message);

    read->message = message;
    return kafka_message_read(read->reader, message, error);
}

/* Fails if the topic has an id, and that is no longer the one in the plan. */
static bool check_topic_id(rd_kafka_t *client, BatchSpec spec, GError **error)
{
    if (!spec.topic_id)
        return true;

    g_autofree char *id = NULL;
    if (!kafka_topic_find_id(client, spec.range.topic, &id, error))
        return false;
    if (g_strcmp0(id, spec.topic_id) != 0)
        return fail(error, ERROR_STALE_PLAN, "the topic has been made anew");
    return true;
}

static bool read_messages(BatchRead *read, rd_kafka_t *client, GError **error)
{
    /* A new topic may never reach the end of the range, so the fetch would only time out. */
    if (!check_topic_id(client, read->spec, error))
        return false;

    Batch readers_batch = *read->batch;
    readers_batch.emit = emit_placed_row;
    readers_batch.runner = read;
    g_autoptr(KafkaMessageReader) reader =
        kafka_message_reader_new(read->source, &readers_batch, read->spec.range.partition);
    read->reader = reader;

    if (!kafka_fetch(client, read->spec.range, read_message, read, error))
        return false;
    if (!check_no_hole_before(read, read->spec.range.to, error))
        return false;
    return check_topic_id(client, read->spec, error);
}

bool kafka_read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return false;

    BatchSpec spec = spec_from_json(batch->spec);
    BatchRead read = {.source = source, .batch = batch, .spec = spec, .next_offset = spec.range.from};
    if (!read_messages(&read, client, error))
        return fail_while(error, "reading %s", spec.range.topic);
    return true;
}

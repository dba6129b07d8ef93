#include "worker/connectors/kafka/fetch.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_message_t, rdkafka.message_destroy)

/* Consuming must already have been started at the range's first offset.
 *
 * The range's last offset may be a hole, and never come. The end then shows only by what lies past it: a later message,
 * or the end of the partition. */
static bool consume_range(rd_kafka_topic_t *topic, OffsetRange range, MessageHandler *handle, void *context,
                          GError **error)
{
    int patience_ms = kafka_client_patience_ms();
    int64_t next_offset = range.from;
    while (next_offset < range.to) {
        g_autoptr(rd_kafka_message_t) message = rdkafka.consume(topic, range.partition, patience_ms);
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
        if (is_wanted && !handle(context, message, error))
            return false;
        next_offset = MAX(next_offset, message->offset + 1);
    }
    return true;
}

bool kafka_fetch(rd_kafka_t *client, OffsetRange range, MessageHandler *handle, void *context, GError **error)
{
    g_autoptr(rd_kafka_topic_t) topic = kafka_client_open_topic(client, range.topic, error);
    if (!topic)
        return false;
    if (rdkafka.consume_start(topic, range.partition, range.from) != 0)
        return kafka_client_fail(rdkafka.last_error(), error);

    bool is_fetched = consume_range(topic, range, handle, context, error);
    rdkafka.consume_stop(topic, range.partition);
    return is_fetched;
}

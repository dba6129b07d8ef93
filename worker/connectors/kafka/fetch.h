/* Fetches a range of one partition's messages. */
#pragma once

#include "worker/connectors/kafka/client.h"

typedef struct {
    const char *topic;
    int partition;
    int64_t from; /* the first offset */
    int64_t to;   /* the offset after the last */
} OffsetRange;

/* Takes one message, which is borrowed. If it fails, so does the fetch. */
typedef bool MessageHandler(void *context, const rd_kafka_message_t *message, GError **error);

/* Passes each message in `range` to `handle`, in the order of their offsets. Offsets have holes, left by compaction and
 * by transactions, so there may be fewer messages than offsets.
 *
 * Fails with ERROR_STALE_PLAN if the partition no longer has those offsets, and with ERROR_TRANSIENT if nothing comes
 * for kafka_client_patience_ms(). */
bool kafka_fetch(rd_kafka_t *client, OffsetRange range, MessageHandler *handle, void *context, GError **error);

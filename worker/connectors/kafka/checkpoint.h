/* What a Kafka collection's checkpoint holds, and whether a read can go on from it.
 *
 * An offset means something only in the topic that it was read from. If that topic is deleted and made anew, its
 * offsets start again, and once they have passed the checkpoint's they look as good as the old ones. So the checkpoint
 * also says which topic it is about:
 *
 *     member     holds
 *     p0, p1     the next offset to read in each partition
 *     id         the topic's id
 *     last0      if the broker has no ids: "OFFSET:HASH" of the last message that was read in partition 0
 *     read_at    see compaction.h
 *     key        the fields of Debezium's keys, if the collection names none; see message.c
 *
 * In a collection with `topics`, all but the last two have their topic's name in front, as "orders.eu/p0". A checkpoint
 * with only offsets, as an operator sets or release 0.1.0 left, is trusted. */
#pragma once

#include "worker/connectors/kafka/topic.h"

/* Returns the offset at which a read that follows the checkpoint begins in a partition. */
int64_t kafka_checkpoint_position(const ConnectorContext *source, const KafkaTopic *topic, unsigned partition);

/* Each sets a member in `state`, which is that of an accumulator. `id` may be NULL. */
void kafka_checkpoint_set_position(const ConnectorContext *source, json_t *state, const char *topic, unsigned partition,
                                   int64_t offset);
void kafka_checkpoint_set_id(const ConnectorContext *source, json_t *state, const char *topic, const char *id);
void kafka_checkpoint_set_last(const ConnectorContext *source, json_t *state, const char *topic,
                               const rd_kafka_message_t *message);

/* Fails unless a read of `topic`, whose id is `id` or which has none, can go on from the checkpoint and miss nothing.
 *
 * The error is ERROR_PERMANENT if the topic was made anew, or has dropped offsets that were never read. Messages may
 * then have been lost, and only the user can decide to go on without them.
 *
 * `is_table_like` says that a complete read makes the copy right whatever it has missed; see compaction.h. Where
 * compaction may be all that has happened, the error is then ERROR_EXPIRED, which leads to such a read. */
bool kafka_checkpoint_check(const ConnectorContext *source, rd_kafka_t *client, const KafkaTopic *topic, const char *id,
                            bool is_table_like, GError **error);

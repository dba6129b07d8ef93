/* Finds the newest version of a key that has messages in several partitions of a topic, or in several topics.
 *
 * Within a partition, offsets give the order, and no clock is trusted over them. Between partitions there is only the
 * time at which each message was sent. A key moves when partitions are added, so it may well have both kinds of order:
 *
 *     partition   offset   sent at
 *     1           40       10:00
 *     0           7        10:05
 *     0           8        09:58     from a producer whose clock is slow
 *
 * A key's *rank* in a partition is the latest time that it has there. The partition with the highest rank wins, and
 * within it the highest offset: here offset 8 of partition 0.
 *
 * The older message may also come in a later run than the newer one, as when an open transaction holds its partition
 * back, or its producer is still retrying. So tidemark_load.recent_message keeps the hashed key, the partition and the
 * time of what has landed within the last hour, and those count in the ranks. No message is that long on its way. After
 * the hour, a message with an older time has a slow clock, and wins for having come later. A time in the future is kept
 * as the present, so that a fast clock cannot hold a row against later messages. */
#pragma once

#include "worker/load/staging/rows.h"
#include "worker/load/table/policy.h"

/* Has rows_newest_first_sql() follow the ranks, and leaves out the rows that a landed message outranks. Call it before
 * any transform. `key` is SQL for the texts of the source's key, with commas between, and is empty if there is none.
 * It does nothing unless the stream `has_send_times`. */
bool partition_order_apply(Rows *rows, const Policy *policy, const char *key, GError **error);

/* For a key that only a transform makes, which partition_order_apply() could not go by: deletes the rows of every
 * partition but the one that wins. The rows must be converted. It does nothing for any other key. */
bool partition_order_apply_converted(Rows *rows, GError **error);

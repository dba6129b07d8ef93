/* Splits the read of Kafka's topics into ranges of offsets, and reads each range.
 *
 * The plan asks each partition where it ends, and puts that offset in the new checkpoint at once. The offsets between
 * the old checkpoint and the new one are cut into batches of `batch_rows`. With `batch_rows: 20`, for example:
 *
 *     partition   old checkpoint   its end   batches                         new checkpoint
 *     0           10               15        10 to 14                        15
 *     1           20               70        20 to 39, 40 to 59, 60 to 69    70
 *
 * A message that arrives after the plan is left to the next run. A partition gets about 200 batches at most. An
 * incremental read with no key that would need more stops there, and another run follows at once. Any other read gets
 * larger batches instead.
 *
 * Each row carries its partition, its offset and its message's time, by which publishing finds the newest version of a
 * key; see worker/load/transform/partition_order.h. */
#pragma once

#include "worker/interface/connector.h"

/* ReadOps.batches. Fails as kafka_checkpoint_check() does if the read cannot go on from the checkpoint. */
bool kafka_read_plan(ConnectorContext *source, Plan *plan, GError **error);

/* ReadOps.read: emits a row for each message in the batch's range. Fails as kafka_fetch() and compaction_check_hole()
 * do, and with ERROR_STALE_PLAN if the topic has been made anew since the plan. */
bool kafka_read_batch(ConnectorContext *source, Batch *batch, GError **error);

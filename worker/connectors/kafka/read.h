/* Splits the read of a Kafka topic into ranges of offsets, and reads each range.
 *
 * The plan asks each partition where it ends, and puts that offset in the new checkpoint at once. The offsets between
 * the old checkpoint and the new one are cut into batches of `batch_rows`. With `batch_rows: 20`, for example:
 *
 *     partition   old checkpoint   its end   batches                         new checkpoint
 *     0           10               15        10 to 14                        15
 *     1           20               70        20 to 39, 40 to 59, 60 to 69    70
 *
 * A message that arrives after the plan is left to the next run. A partition gets about 200 batches at most. An
 * incremental read that would need more stops there, and another run follows at once. A complete read gets larger
 * batches instead. */
#pragma once

#include "worker/interface/connector.h"

/* Returns a new array with the PartitionOffsets (see client.h) of each partition of the collection's topic. Fails if
 * the cluster cannot be reached or has no such topic. */
GArray *kafka_read_list_partitions(const ConnectorContext *source, GError **error);

/* ReadOps.batches. Fails with ERROR_PERMANENT if the checkpoint lies outside the offsets that a partition has, because
 * messages have then been lost, and only the user can decide to go on without them. */
bool kafka_read_plan(ConnectorContext *source, Plan *plan, GError **error);

/* ReadOps.read: emits a row for each message in the batch's range. Fails with ERROR_STALE_PLAN if the partition has
 * dropped those offsets since the plan was made, and with ERROR_TRANSIENT if nothing comes for 30 seconds. */
bool kafka_read_batch(ConnectorContext *source, Batch *batch, GError **error);

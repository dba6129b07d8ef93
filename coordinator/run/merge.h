/* Once all batches of a run have been read, merges their stored results into one. */
#pragma once

#include "common/protocol/merged_read.h"
#include "coordinator/store/store.h"

/* Reads and merges the results of a run that has a plan, over `planned`, which is that plan's accumulator. Fails if the
 * database does, or a result cannot be decoded. */
MergedRead *merge_batch_results(Store *store, const RunContext *run, const Accumulator *planned, GError **error);

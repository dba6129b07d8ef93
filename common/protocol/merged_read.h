/* All that the batches of one read have brought, merged into one.
 *
 * The merge starts from the checkpoint that the run began with, adds the plan's accumulator, and then adds each
 * batch's. Batches are taken in the plan's order, never in the order in which they finished. So the next checkpoint
 * does not depend on timing, and whoever takes the run over gets the same one. accumulator.h has the rules. */
#pragma once

#include "common/protocol/task_request.h"

typedef struct {
    Accumulator *accumulator; /* of the checkpoint, the plan and all batches together */
    GPtrArray *batches;       /* of BatchResult, in source order */

    /* For a connector that merges its own state: the state before any batch, and then each batch's. Otherwise NULL. */
    json_t *states;
} MergedRead;

/* Returns what is known of a run's read before any of its batches. `planned` is the accumulator of its plan. */
MergedRead *merged_read_new(const RunContext *run, const Accumulator *planned);
void merged_read_free(MergedRead *merged);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MergedRead, merged_read_free)

/* Merges in the batch that comes next in source order. */
void merged_read_add(MergedRead *merged, const BatchResult *result, const Accumulator *accumulator);

/* Fills in a new `outcome` with copies of what is needed in order to publish the read. */
void merged_read_fill_outcome(const MergedRead *merged, ReadOutcome *outcome);

/* Step five of a run: the results of all batches become one accumulator. */
#pragma once

#include "coordinator/store.h"

/* Merges the plan's accumulator, then each batch's in the plan's order, over `base`, the checkpoint
 * that the run began from. Returns
 *
 *   accumulator  the outcome
 *   results      [[batch, attempt, rows], ...], in that order, for publishing to check
 *   states       every `state` section in that order, if the connector has a merge hook of its own */
json_t *merge_results(Store *store, int64_t run, const json_t *base, const json_t *plan, GError **error);

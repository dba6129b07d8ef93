/* Merging: the results of all batches become one accumulator. */
#pragma once

#include "coordinator/store/store.h"

/* Merges the plan's accumulator, then each batch's in the plan's order, over `base`, the checkpoint
 * that the run began from. Returns
 *
 *   accumulator  the outcome
 *   results      [[batch, attempt, rows, series, listing], ...], in that order, for publishing to check. Series of
 *                one listing may overlap. The listing is 0 for a series that a later batch of it has voided
 *   states       every `state` section in that order, if the connector has a merge hook of its own */
json_t *merge_results(Store *store, int64_t run, const json_t *base, const json_t *plan, GError **error);

/* Having workers drop the staging tables that no run will come back for: those of a collection that was removed
 * or moved to another target, and those whose clean-up was missed. Safe at any time, by any coordinator. */
#pragma once

#include "coordinator/dispatch/one_off.h"
#include "coordinator/store/store.h"

/* Every connection that a run in the history has loaded, as from tidemark.connection_describe(). */
json_t *sweep_list_targets(Store *store, GError **error);

/* Adds an errand for each of those. Failures are only logged: the next sweep comes to the same tables. */
void sweep_targets(Store *store, OneOffTasks *errands, const json_t *targets);

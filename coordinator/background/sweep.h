/* Has workers drop the staging tables that no run will come back for.
 *
 * A run drops its own staging, and the next run finishes that if need be. But there is no next run for a collection
 * that was removed or moved to another target, and there may be none soon after a clean-up that was missed. A sweep
 * finds such tables. It is safe at any time, and by any coordinator; see tidemark.history_sweep_terms(). */
#pragma once

#include "coordinator/dispatch/one_off.h"
#include "coordinator/store/store.h"

/* Returns a new array of every connection that a run in the history has loaded, each as
 * tidemark.connection_describe() gives it. */
json_t *sweep_list_targets(Store *store, GError **error);

/* Queues a task for each connection in a result of sweep_list_targets(). A failure is only logged, since the next sweep
 * comes to the same tables. */
void sweep_targets(Store *store, OneOffTasks *tasks, const json_t *targets);

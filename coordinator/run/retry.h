/* What a run does when something goes wrong. The error's class alone decides:
 *
 *   ERROR_TRANSIENT      The task is tried again after a backoff, up to `retries` times. Each batch has its own count.
 *   ERROR_BUSY           The whole run waits, and spends no retry. It fails if it gets no result within `timeout`.
 *   ERROR_RATE_LIMITED   The run waits until its connection's pause is over, and spends no retry. It fails once both
 *                        `timeout` has passed and many tasks have been turned away.
 *   ERROR_STALE_PLAN     The run settles and plans again, a bounded number of times.
 *   ERROR_EXPIRED        The run gives up its checkpoint, and reads everything.
 *   any other            The run fails. It keeps its finished batches, for `tidemark retry`. */
#pragma once

#include "coordinator/run/run_internal.h"

/* Acts on the report of a task that ended with no result. Fails only if the database does. */
bool retry_handle_task_failure(Run *run, const Report *report, GError **error);

/* Acts on an error that arose in the coordinator itself, which is nearly always that of a statement. If the lease is
 * lost or the database is out of reach, the run is detached, to be adopted again later. Otherwise it fails. */
void retry_handle_step_error(Run *run, const GError *error);

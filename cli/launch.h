/* Starts runs for the commands that do so: run, sync and up. Waiting for runs is in watch.h. */
#pragma once

#include "cli/invocation.h"

/* Starts a run of one collection, as the options --from, --to, --id, --full and --allow-shrink say. Returns the result
 * of run.start, {run}, which the caller owns, or NULL if the run cannot start. */
json_t *launch_run(Invocation *invocation, const char *collection, GError **error);

/* Starts a run of each collection in the array `collections`, and returns a new array of the runs' ids.
 *
 * A collection that cannot start does not hold the others back. Its error is reported at once, and shows in the exit
 * status. Only when no coordinator can be reached are the remaining collections left out. */
json_t *launch_runs(Invocation *invocation, const json_t *collections);

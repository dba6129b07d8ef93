/* The steps of a run that only hand their work to one other module. Each returns its result, encoded for the wire.
 *
 * Planning, reading, comparing and writing back have files of their own. */
#pragma once

#include "worker/task/task_context.h"

/* See worker/load/settle.h. */
json_t *task_settle(Task *task, GError **error);

/* Has the connector merge the states of all batches into one. */
json_t *task_merge(Task *task, GError **error);

/* See worker/load/publish.h. */
json_t *task_fill_outbox(Task *task, GError **error);
json_t *task_publish(Task *task, GError **error);

/* Removes what the run has left in the target and at the source. A run that did not land keeps its staging, so that it
 * can be retried, until the next run settles. */
json_t *task_clean_up(Task *task, GError **error);

/* Not a step of any one run: drops the staging that runs have left behind in a target, which is this task's source. */
json_t *task_sweep(Task *task, GError **error);

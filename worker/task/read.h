/* Reading: one attempt at one batch, from the connector into staging. */
#pragma once

#include "worker/task/task_context.h"

/* Reads the request's batch. Returns a ReadResult, encoded for the wire. By then its rows are committed. */
json_t *task_read(Task *task, GError **error);

/* Reads a batch within a session that is open already, and stops after `limit` rows, unless that is 0. */
ReadResult *task_read_in_session(Task *task, const TargetSession *session, const BatchAttempt *batch, int64_t limit,
                                 GError **error);

/* Reads all batches of the run's plan, one after another, as if they were the one `batch`. They share an accumulator,
 * so they must neither overlap nor discard rows. */
ReadResult *task_read_whole_plan(Task *task, const TargetSession *session, const BatchAttempt *batch, GError **error);

/* Reading: one attempt at one batch, from the connector into staging. */
#pragma once

#include "worker/task/task_context.h"

/* Reads the request's batch. Returns a ReadResult, encoded for the wire. By then its rows are committed. */
json_t *task_read(Task *task, GError **error);

/* For a preview: reads a batch within a session that is open already, and stops after `limit` rows, unless that is 0.
 */
ReadResult *task_read_in_session(Task *task, const TargetSession *session, const BatchAttempt *batch, int64_t limit,
                                 GError **error);

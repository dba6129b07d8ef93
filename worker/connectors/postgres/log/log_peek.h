/* Looks whether a collection that follows the log needs a run, for the schedules `continuous` and `on_arrival`.
 *
 * That the log has grown proves little. Other databases and other tables write to it, and so does Tidemark if its own
 * database is on the same server. So a look has two steps, of which an idle server needs only the first:
 *
 *   1. It waits, in one statement, for the end of the log to move.
 *   2. It decodes the slot up to there, to see whether any published table has changed.
 *
 * Some runs are needed although the slot has nothing. DDL sends no message, nor does a table that is polled, and the
 * server keeps its log until a run has moved the slot. So a log that has grown leads to a run in the end in any case.
 * Under a continuous schedule so does one that has not, since only a run finds that someone has damaged the copy.
 *
 * A look never moves the slot past the checkpoint. A run that begins meanwhile ends its session, as that of any older
 * task. */
#pragma once

#include "worker/interface/connector.h"

/* The `peek` hook. Its marker is empty if no run is needed. */
char *log_peek(ConnectorContext *source, Peek *look, GError **error);

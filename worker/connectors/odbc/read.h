/* Reads one batch of an ODBC plan.
 *
 * A batch is given a share of the relation, which for a read under a snapshot is all of it. It emits those of its rows
 * that pass the run's filter. Before that, it reports what the runner asks about the others, which are its "unread"
 * rows, and from which a mirror learns of deletes and of rows that were committed late. */
#pragma once

#include "worker/interface/connector.h"

/* The `read` hook. Beside the database's own errors, fails with ERROR_STALE_PLAN if the run must be planned again, and
 * with ERROR_EXPIRED if it must read everything. */
bool odbc_read(ConnectorContext *source, Batch *batch, GError **error);

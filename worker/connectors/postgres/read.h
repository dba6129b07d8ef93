/* Reads one batch of a PostgreSQL plan.
 *
 * A batch is given a share of the relation, such as a range of ctids. It joins the plan's snapshot, and emits those of
 * its rows that pass the run's filter. If the runner asks, it then counts or lists the others, which are its "unread"
 * rows, and from which a mirror learns of deletes. */
#pragma once

#include "worker/interface/connector.h"

/* The `read` hook. Fails with ERROR_STALE_PLAN if the relation or the server is no longer as it was planned. */
bool postgres_read(ConnectorContext *source, Batch *batch, GError **error);

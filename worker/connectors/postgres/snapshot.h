/* The snapshot of a read: the planner takes it, and each batch joins it and proves that it sees the planned rows.
 *
 * A snapshot covers rows, but not the catalog that says where they are stored. After a TRUNCATE, a rewrite, a REFRESH
 * or a detached partition, an older snapshot gets too few rows and no error, and a mirror would delete the rest. So a
 * batch checks the catalog before its first row and after its last, and fails with ERROR_STALE_PLAN where such a thing
 * may have happened. The run is then planned again. */
#pragma once

#include "worker/connectors/postgres/context.h"
#include "worker/connectors/postgres/set_session.h"

/* Begins a batch's transaction, in the plan's snapshot if it has one, locks the relation `from`, and checks that it is
 * as `context` says. All statements that follow see a table as of one moment. `where` is the batch's condition. With a
 * `set`, `db` is that set's session, which has its transaction already. */
bool snapshot_join(Db *db, SetSession *set, const PostgresContext *context, const char *from, const char *where,
                   GError **error);

/* Checks, after a batch's last row, for the changes that no lock keeps out, such as a renamed schema. */
bool snapshot_confirm(Db *db, const PostgresContext *context, GError **error);

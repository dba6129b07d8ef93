/* Whether all that the last run saw is still part of the source's history.
 *
 * The checkpoint keeps `server`, which is the life of the server that was read, and `mark`. See history.c. */
#pragma once

#include "worker/connectors/postgres/relation.h"

/* Sets `*doubt` to a static sentence for the user if the checkpoint cannot be trusted, and else to NULL. Puts into the
 * plan's accumulator what the next run needs, and into its context the `life` that batches must find. */
bool history_check(const Relation *relation, Plan *plan, const char **doubt, GError **error);

/* Whether the run should call history_leave_mark(). Ask once Plan.restarts is settled. */
bool history_needs_mark(const Relation *relation, const Plan *plan);

/* Makes a mark, and puts it into the accumulator. Call it outside a transaction. A server that does not allow it is
 * left without one, which is no error. */
bool history_leave_mark(Db *db, Accumulator *accumulator, GError **error);

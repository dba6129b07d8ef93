/* Which rows a run must read, such that no commit is missed, however late it comes. */
#pragma once

#include "worker/connectors/postgres/relation.h"

/* Takes the run's snapshot, and sets in the plan's context
 *
 *   snapshot     {id, holder}, for batches to import; absent on a standby
 *   filter       a SQL condition
 *   watermarks   a SQL expression for each watermark field
 *   life         of the server, where the read is incremental; see server.h
 *   needs_mark   whether a batch is to leave a mark; see history.h
 *
 * Puts the run's bound, and what the next run needs to know, in the plan's accumulator. */
bool changes_plan(const Relation *relation, Plan *plan, GError **error);

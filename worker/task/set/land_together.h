/* Lands all tables of a set in one transaction, so that readers see a state that the source really had.
 *
 * A table may take a detour, as in any publish; see worker/load/publish.h. The try then goes on to the other tables,
 * only to learn their detours too. So a column that a thousand tenants have gained costs two tries, and not a thousand.
 */
#pragma once

#include "worker/task/set/staged_table.h"

/* Publishes `tables` and the set's own receipt. If a table has asked for a closer look at the source, nothing has
 * landed, and the result has `needs_new_plan`. */
PublishResult *land_together(const StagedTables *tables, GError **error);

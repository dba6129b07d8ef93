/* Lands all tables of a set in one transaction, so that readers see a state that the source really had.
 *
 * A table may take a detour, as in any publish; see worker/load/publish.h. The try then goes on to the other tables,
 * only to learn their detours too. So a column that a thousand tenants have gained costs two tries, and not a thousand.
 */
#pragma once

#include "worker/task/set/table_group.h"

/* Publishes `tables` and the set's own receipt. If a table has asked for a closer look at the source, nothing has
 * landed, and the result has `needs_new_plan`. */
PublishResult *land_together(const StagedTables *tables, GError **error);

/* For `land: each`, these two publish only some of the tables, in a transaction of their own. They run `before`
 * and `after`, but do not write the set's receipt. After an error the transaction may still be open. */

PublishResult *land_group_apart(const StagedTables *tables, const TableGroup *group, GError **error);

/* Publishes one table of a group. Fails if the action of a foreign key would change another table of the set. */
PublishResult *land_member_apart(const StagedTables *tables, const TableGroup *group, size_t index, GError **error);

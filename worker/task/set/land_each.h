/* Lands each table of a set in a transaction of its own, so that one bad table holds up no other. Tables that
 * the target's foreign keys link share a transaction, as long as all of them can land. */
#pragma once

#include "worker/task/set/staged_table.h"

/* Publishes every table that can be, and the set's own receipt if that was all of them.
 *
 * If another try may help a table, this fails with that table's error, or gives a result that has `needs_new_plan`. The
 * next try passes over the tables that have landed. Otherwise it fails with an error that names the others. */
PublishResult *land_each(const StagedTables *tables, GError **error);

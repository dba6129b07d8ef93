/* Gives the columns that Tidemark made the NOT NULL that the source's columns have, and takes it away again.
 *
 * It must never be why a load fails. So it is set only where every value comes unchanged from such a column, and only
 * in a table that no other collection writes. When that stops being so, it is dropped before the rows land, with the
 * other quick changes of alter.h. TableRecord.not_null lists what Tidemark has set, and a user's own is left alone.
 *
 * A new table gets it with its primary key. For a table that has readers, SET NOT NULL would lock them out while it
 * scans the rows, and until the publish has ended. So that is done after the commit, in three transactions:
 *
 *     ADD CONSTRAINT _tidemark_not_null CHECK (...) NOT VALID      locks readers out for an instant
 *     VALIDATE CONSTRAINT _tidemark_not_null                       scans the table, while they go on
 *     SET NOT NULL, and DROP CONSTRAINT _tidemark_not_null         an instant again, since the check is proof enough
 *
 * TableRecord.lacks_not_null is set until the last has succeeded, so the next run does what this one could not. */
#pragma once

#include "worker/load/table/table.h"

/* Takes SourceColumn.is_not_null back from each column of the run's plan in which a NULL has been staged. The source
 * may have dropped its constraint between the plan and the read. */
bool not_null_confirm(const TableLoad *load, GError **error);

/* For a table that has just been made: returns actions for ALTER TABLE, each with a comma in front, and notes them in
 * the record. Newly allocated. */
char *not_null_define(Table *table, const Rows *rows);

/* Returns a new list of the columns whose NOT NULL must go before rows with the `incoming` columns can land. */
Names *not_null_list_stale(const Table *table, const GPtrArray *incoming);

/* Drops NOT NULL from `columns`, which may be none. Readers must have been locked out. */
bool not_null_drop(Table *table, const Names *columns, GError **error);

/* Once the rows are in the table: sets Table.pending_not_null to the columns that should be NOT NULL, are not, and hold
 * no NULL. */
bool not_null_find_pending(Table *table, const Rows *rows, GError **error);

/* After the commit: sets NOT NULL on the columns of `pending`, which is {quoted table: [column]}. The rows have landed,
 * so this cannot fail. A table that is in use is left for the next run. */
void not_null_set_pending(Db *db, const json_t *pending);

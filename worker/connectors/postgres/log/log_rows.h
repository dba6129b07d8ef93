/* Turns one table's logged changes into what its batch delivers: the rows as they are now, and those that are gone.
 *
 * For example, let the key be the first value:
 *
 *     insert (1, a)    update to (1, b)    update of key 2 to (3, c)    delete 4    insert (5, d)    delete 5
 *
 * The batch emits (1, b) and (3, c), and lists 2, 4 and 5 as deleted. Each key comes once, so the target need not know
 * the order of the changes, and it does not matter that rows may have swapped their keys on the way. A table with no
 * key delivers the rows that it has more of than before, and lists those that it has fewer of.
 *
 * The changes are gone through up to three times: to find those that are left (see net_changes.h), to emit the rows,
 * and to list the deleted ones. All rows are in COPY's text format. */
#pragma once

#include "worker/connectors/postgres/log/log.h"

/* Delivers the changes of `table` to `batch`, as rows with these `columns`. `db` is in the run's snapshot, and the slot
 * has been read. Fails with ERROR_EXPIRED if only a complete read will do, and otherwise as reread.h does. */
bool log_rows_emit(Db *db, const Log *log, const LogTable *table, const Names *columns, Batch *batch, GError **error);

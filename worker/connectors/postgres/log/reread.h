/* Reads rows again by their keys, where the log has not given all of their values.
 *
 * An update leaves out a large value that it has not changed, and most servers log no generated column. The run's
 * snapshot shows exactly the moment that the run lands, so it has the missing values, and every row reaches the target
 * whole. That holds however the row's key has changed, and whatever a transform or a mask makes of the value. */
#pragma once

#include "worker/connectors/postgres/log/log.h"

typedef struct Reread Reread;

/* Borrows its arguments. `db` is in the run's snapshot, and the table must have a key. */
Reread *reread_new(Db *db, const Log *log, const LogTable *table, const Names *columns, Batch *batch);
void reread_free(Reread *reread);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reread, reread_free)

/* Has the row with a key emitted to the batch, now or later. `key` has a value for each column of LogTable.key. Fails
 * as log_require_snapshot() does, and with ERROR_EXPIRED if the table has no such row. */
bool reread_add(Reread *reread, const PgoutputValue *key, GError **error);

/* Emits the rows that are still due. */
bool reread_flush(Reread *reread, GError **error);

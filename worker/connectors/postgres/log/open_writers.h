/* Waits for the source's transactions that have begun to write, and names the one that takes too long.
 *
 * Adding a table to a publication does not wait for them, and the log leaves out what they wrote to it before. So the
 * table may be read whole only in a snapshot that sees them all. */
#pragma once

#include "common/db/db.h"

/* Returns once all transactions that are now writing in the session's database have ended. Fails with ERROR_TRANSIENT
 * after `timeout_ms`. Call it outside a transaction. */
bool open_writers_await(Db *db, int64_t timeout_ms, GError **error);

/* For a wait that the server has given up: sets an ERROR_TRANSIENT that names the oldest writer in any of its
 * databases. Returns false. */
bool open_writers_blame_oldest(Db *db, GError **error);

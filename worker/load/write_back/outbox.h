/* The outbox of a collection that writes back: the last that was sent, or is to be sent, of each row.
 *
 * A row is entered, with its idempotency key, before it is sent. So the key is the same on every retry, in this run or
 * a later one, and a row that was acknowledged is not sent again until it changes. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/core/target_session.h"

/* Enters those of the staged rows that are new or changed, and the removals. `before` is what the last call returned,
 * or NULL. Returns the counts so far, with the rows' `key`, `types` and `fields`. */
json_t *outbox_fill(const TableLoad *load, const json_t *before, GError **error);

/* Puts all that waits into batches, and returns {batches}, their numbers. */
PrepareResult *outbox_assign_batches(const TableLoad *load, GError **error);

/* Once nothing waits: makes dead letters of what was refused or is unknown, and returns the table's counts. */
TableCounts *outbox_close(const TableLoad *load, const json_t *prepared, GError **error);

/* Fails, naming a row, if more were refused than `max_rejected` allows. */
bool outbox_check_refusals(const TableLoad *load, const json_t *prepared, GError **error);

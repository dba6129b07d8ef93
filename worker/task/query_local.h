/* Applying a live query to rows that the source could not apply it to, in temporary tables that are never committed.
 *
 * Rows pass through a chunk at a time, and are sent on at once. Only where the query orders or groups them, or their
 * types must be known before the first is sent, are those that pass the filter kept until the end. */
#pragma once

#include "worker/interface/serial_read.h"
#include "worker/query/reply.h"

/* Reads the plan's batches. `url` is of any PostgreSQL. With `is_typed`, the columns are sent first. */
bool local_answer(ConnectorContext *source, const Plan *plan, const char *url, bool is_typed, Reply *reply,
                  GError **error);

/* Fails if a plan's or a batch's accumulator says that rows were left out. */
bool local_check_whole(const Accumulator *accumulator, GError **error);

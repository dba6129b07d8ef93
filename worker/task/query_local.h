/* Applies a live query to rows that the source could not apply it to, in temporary tables that are never committed.
 *
 * The rows are copied into the table `chunk`, some hundred kilobytes at a time. What happens next depends on the query:
 *
 *     where, select, limit    The query runs on each chunk, and its result is sent at once. The read ends as soon as
 *                             the limit is reached.
 *     order, group, measures  The rows of each chunk that meet the conditions are put in the table `kept`, and the
 * query runs on that table when the read has ended.
 *
 * The second way is also taken if the client wants the types first, and they must be inferred from all the rows. */
#pragma once

#include "worker/interface/serial_read.h"
#include "worker/query/reply.h"

/* Reads the plan's batches, and adds the answer to ConnectorContext.query to `reply`. `url` is of any PostgreSQL. With
 * `wants_types`, the columns are always sent before the rows. */
bool query_local_answer(ConnectorContext *source, const Plan *plan, const char *url, bool wants_types, Reply *reply,
                        GError **error);

/* Fails if a plan's or a batch's accumulator says that rows were left out, since the answer would then be wrong. */
bool query_local_check_whole(const Accumulator *accumulator, GError **error);

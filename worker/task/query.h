/* A live query goes straight from the source to a client, with no lease, no checkpoint and nothing stored.
 *
 * The connector is first offered the whole query. If it declines, its rows are read, and query_local.h applies the
 * query to them. Rows go to the client as they come, through a Reply. */
#pragma once

#include "worker/task/task_context.h"

/* Returns what the RPC method that the request stands for does: {rows}, {count}, {exists}, {batches} for query.plan, or
 * {source, tidemark} for an explanation. */
json_t *task_query(Task *task, GError **error);

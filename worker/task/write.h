/* One attempt at one batch of a run that writes back: from the outbox to the connector, a group of rows at a time.
 *
 * The fate of each group is committed before the next is sent. So an attempt that dies has at most one group in doubt.
 * That group is sent again under the same idempotency keys or, with `delivery: at_most_once`, becomes dead letters. */
#pragma once

#include "worker/task/task_context.h"

/* Returns a WriteResult, encoded for the wire. */
json_t *task_write(Task *task, GError **error);

/* The small tasks that look at a source, a target or the worker itself, outside any run. Each returns its result,
 * encoded for the wire. */
#pragma once

#include "worker/task/task_context.h"

/* Returns {detail}: what a collection's first request brought or, without one, what answered at the connection. */
json_t *task_check(Task *task, GError **error);

/* Returns the connectors that are installed on this worker, as catalog_describe_all() does. */
json_t *task_describe(Task *task, GError **error);

/* Returns {tables}, from the connector's `discover` hook. */
json_t *task_discover(Task *task, GError **error);

/* Returns {letters}: the collection's newest dead letters. */
json_t *task_list_dead_letters(Task *task, GError **error);

/* For `schedule: on_arrival`. Returns a PeekResult. */
json_t *task_peek(Task *task, GError **error);

/* For `arrival_url`. Returns what the connector's `subscribe` hook does. */
json_t *task_subscribe(Task *task, GError **error);

/* Measures or drops a replication slot, and returns a ReplicationSlotReport. */
json_t *task_review_slot(Task *task, GError **error);

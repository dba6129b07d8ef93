/* A preview takes the first steps of a run, on its first few rows, in one transaction that is never committed. */
#pragma once

#include "worker/task/task_context.h"

/* Returns {read, tables: [{table, columns, rows, lines, rejected, skipped}]}, as the RPC method collection.preview
 * does. */
json_t *task_preview(Task *task, GError **error);

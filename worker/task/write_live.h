/* The commands `write` and `remove-all`, which go straight to a collection's source, with no run and no outbox. */
#pragma once

#include "worker/task/task_context.h"

/* Returns {written, refused: [{row, reason}]}, with rows counted from 1. If the source has named any rows, it also has
 * `assigned`: [{row, id, version}]. If a partial write has failed, it has `failed`: {row, error}.
 * For LIVE_REMOVE_ALL, returns an empty object. */
json_t *task_write_live(Task *task, GError **error);

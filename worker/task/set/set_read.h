/* One attempt at one batch of a table set. See set.h. */
#pragma once

#include "worker/task/task_context.h"

/* Reads the request's batch. Returns a ReadResult, encoded for the wire. By then its rows and its parts are stored. */
json_t *set_read(Task *task, GError **error);

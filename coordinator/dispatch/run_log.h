/* Log lines that say which collection, run, batch and attempt they are about. */
#pragma once

#include "common/base/log.h"
#include "common/protocol/task_request.h"

/* Logs a line about `run`, and about `batch` unless that is NULL. The line leaves out whatever is not set, such as the
 * id of a context that belongs to no run. */
void run_log(const RunContext *run, const BatchAttempt *batch, LogLevel level, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Requests for tasks that take their settings from a file, and not from what has been stored: `check`, `preview` and
 * `query` work before anything has been applied. */
#pragma once

#include "common/protocol/task_request.h"

/* Returns a request about `connection` and, unless that is NULL, `collection`, which must read it. `config` is from
 * config_parse(). The caller fills in the members of the request's kind. Fails if the file lacks either name. */
TaskRequest *task_request_from_config(const json_t *config, TaskKind kind, const char *connection,
                                      const char *collection, GError **error);

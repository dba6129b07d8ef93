/* Carries out one task request. This folder is the only place where a connector's hooks meet the target.
 *
 * common/protocol/task_request.h lists the kinds of task, and task_result.h what each returns. */
#pragma once

#include "worker/task/task_context.h"

/* Borrows `request`, and registers its secrets for redaction. `local_url` is the address of the connection `local`, or
 * NULL if this process has none. */
Task *task_new(TaskRequest *request, const char *local_url, TaskHost host);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* Returns the task's result, encoded for the wire. */
json_t *task_run(Task *task, GError **error);

/* For a caller that runs the hooks itself: finds the source's connector, and returns what its hooks are given. */
ConnectorContext *task_find_source(Task *task, GError **error);

/* After a plan that `needs_snapshot_holder`, keeps what it rests on alive for a while longer. */
bool task_hold(Task *task, GError **error);

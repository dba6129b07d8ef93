/* Planning: the connector splits the read into batches, and the target gets staging tables for them. */
#pragma once

#include "worker/task/task_context.h"

/* Gives the task's run a plan and a staging name. Returns a PlanResult, encoded for the wire. */
json_t *task_plan(Task *task, GError **error);

/* Gives the task's run a plan and staging, for a sync that follows its checkpoint. */
bool task_plan_sync(Task *task, GError **error);

/* For a preview: gives the run a plan and staging within a session that is open already. */
bool task_plan_in_session(Task *task, TargetSession *session, GError **error);

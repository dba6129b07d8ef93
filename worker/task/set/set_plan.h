/* Plans the run of a table set: fixes the moment that it reads, and deals its tables into batches. See set.h. */
#pragma once

#include "worker/task/task_context.h"

/* Gives the task's run a plan and a staging name, and adds a SetTable to `matched` for each of the set's tables. */
bool set_plan(Task *task, GPtrArray *matched, GError **error);

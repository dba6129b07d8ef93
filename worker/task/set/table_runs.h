/* Plans a verification, a replay or a range of a table set, for which the coordinator starts a run of each table.
 * migrations/functions/table_runs.sql has the rest. */
#pragma once

#include "worker/task/task_context.h"

/* Puts in the run's plan, in place of batches, the first names of the tables that are to run, and lets go of the
 * source. `listed` is all tables of the source, and `matches` the TableMatch of those that are in the set.
 *
 * A verification is of every table, and a replay of those that have dead letters. A range is of the tables that have
 * its column, and fails if none has. */
bool table_runs_plan(Task *task, const json_t *listed, const GArray *matches, GError **error);

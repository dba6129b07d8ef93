/* Runs the `after` of a table set. */
#pragma once

#include "worker/task/set/staged_table.h"

/* Runs it in the open transaction, which has landed the tables that `indexes` lists, or all if that is NULL. What it
 * writes is noted in the tables' records, so that the next run does not take that for damage. That goes for the set's
 * other tables too, such as those that the run has left out. */
bool set_run_after(const StagedTables *tables, const GArray *indexes, GError **error);

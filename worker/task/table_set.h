/* A collection with the setting `tables` stands for a set of collections, one for each table that its globs match. */
#pragma once

#include "worker/task/task_context.h"

/* Lists the source's tables, and adds a MatchedTable to `matched` for each that a glob matches. Fails if two of them
 * have one name, or if a glob or an entry of `exclude` matches nothing. */
bool table_set_match(Task *task, GPtrArray *matched, GError **error);

/* `check` and `preview` of a table set, which show what its globs match before anything is stored. */
#pragma once

#include "worker/task/task_context.h"

/* Returns newly allocated lines that count the tables which match, and say where the first of them land. */
char *set_check(Task *task, GError **error);

/* Returns what task_preview() does, for the first few tables. Each of its `tables` has its own `read`, `matched` is the
 * number of all tables in the set, and `has_more` says that some are not shown. */
json_t *set_preview(Task *task, GError **error);

/* Returns a new array with the settings of each table that a run would now follow in the source's log. */
json_t *set_list_log_settings(Task *task, GError **error);

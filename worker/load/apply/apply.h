/* How a run's rows change a table that exists. No unchanged row is rewritten. */
#pragma once

#include "worker/load/apply/change.h"

/* Makes the table's rows agree with the run's converted rows, as the policy says, and adds to `applied`. Only a row of
 * `t` for which the SQL `known` is true can be missing from the source.
 *
 * Fails if the table has shrunk by more than the collection allows, or if the policy asks before deleting and there are
 * rows to delete. The caller must then roll back. */
bool apply_to_table(const Policy *policy, const Table *table, Rows *rows, const char *known, ApplyCounts *applied,
                    GError **error);

/* Sets `*count` to how many of the converted rows have the key of a row of `t` that meets `condition`. */
bool apply_count_known(const Table *table, const Rows *rows, const char *condition, int64_t *count, GError **error);

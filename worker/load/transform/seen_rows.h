/* Telling new rows from old where there is no key, and a transform hides the source's rows from the table.
 *
 * Two different rows may then look alike in the table, so counting equal ones there would lose the second. They are
 * counted as the source has them instead, by their prints in tidemark_load.seen. */
#pragma once

#include "worker/load/table/policy.h"

/* Before any step: drops the copies that overlapping batches brought and, if the policy `remembers`, the rows that
 * earlier runs did. */
bool seen_rows_drop(Rows *rows, const Policy *policy, GError **error);

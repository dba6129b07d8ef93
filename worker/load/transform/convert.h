/* Carrying out the steps: the rows become a table with the types that are wanted, less those that cannot. */
#pragma once

#include "worker/load/table/table.h"

/* Whether staging is that table as it stands, so long as every row has its key. */
bool staging_matches_table(const Rows *rows, const GPtrArray *wanted, bool *needless, GError **error);

/* Makes the relation a table with the types of the target's columns, or if it has none yet with their own, where each
 * key or row is there once. Copies only if it must. A copy that is `to_keep` is logged, and fit to become the user's
 * table. */
bool convert_rows(Rows *rows, const Table *target, bool to_keep, GError **error);
/* The same for a table that is not to be changed. A column that it lacks keeps its own type, as with `may_widen` does
 * one that Tidemark made. */
bool convert_for_comparison(Rows *rows, const Table *target, bool may_widen, GError **error);
/* Makes it a new table of their own types, and drops no row for another. */
bool convert_to_scratch(Rows *rows, GError **error);

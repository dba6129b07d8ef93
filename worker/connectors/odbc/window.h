/* Chooses the rows that an incremental ODBC run reads, by their watermarks.
 *
 * ODBC does not show which transactions are open, so a run starts a "lookback" before its checkpoint, in the hope of
 * catching those that committed late. It also reads the rows whose watermark cannot be told, such as a NULL. With the
 * checkpoint at 10:00 and the default lookback of ten minutes, the filter is
 *
 *   at >= '2024-01-31 09:50:00' OR at IS NULL
 *
 * A run's "bound" for a watermark is the highest value that its checkpoint may take. It is the highest value in the
 * source at planning, but never later than the present. Otherwise one row with a stamp in the future would move the
 * checkpoint past all the rows that are still to come. */
#pragma once

#include "worker/connectors/odbc/clause.h"
#include "worker/connectors/odbc/planner.h"

/* Puts each watermark's bound into the plan's accumulator, and returns them as a new object {field: value}. A field
 * that has no value in any row gets no bound. Fails with a config error if a watermark is neither a number nor a
 * time. */
json_t *odbc_window_fix_bounds(const OdbcPlanner *planner, GError **error);

/* Returns a new condition for the rows that follow `positions`, which is {field: value} or NULL. For a run with --from
 * or --to, it is for the rows in that range instead. Returns NULL if every row is to be read. */
Clause *odbc_window_build_filter(const OdbcPlanner *planner, const json_t *positions);

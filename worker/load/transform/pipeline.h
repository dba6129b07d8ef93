/* The one way from staged rows to rows that could stand in the user's table.
 *
 * A publish, a write-back, a verification and a preview all come this way, so that none can disagree with another about
 * what a route makes of a row. The steps are:
 *
 *   1. The rows that could not be parsed are rejected.
 *   2. The policy is chosen; see choose_policy.h.
 *   3. Rows that have been seen before are dropped, where only the source's own form can tell; see seen_rows.h.
 *   4. The route's match, transforms, scope and key are added, as a query over staging; see select_rows.h.
 *   5. That query is run, and its values are cast exactly. One row is left for each key; see convert.h.
 *
 * None of them writes the user's table. Between steps 4 and 5 the rows' columns are known, and a publish fits the
 * table's columns to them. */
#pragma once

#include "worker/load/table/policy.h"

typedef enum {
    PIPELINE_PUBLISH,
    PIPELINE_WRITE_BACK,     /* there is no table, so the rows keep their own types */
    PIPELINE_COMPARE,        /* the rows get the types that the table has now */
    PIPELINE_COMPARE_RECENT, /* they get the types that it would have after a publish, and parse errors are ignored */
    PIPELINE_PREVIEW,        /* they get those types too, and the policy is that of a first run */
} PipelinePurpose;

/* A route's rows, and what is to be done with them. It is all that passes from preparing to applying. */
typedef struct {
    PipelinePurpose purpose;
    const Table *table;
    Rows *rows;
    Policy policy;
} PreparedRows;

void prepared_rows_free(PreparedRows *prepared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PreparedRows, prepared_rows_free)

/* Takes all five steps, for the table's route. The result borrows `table`. `known_fields` is Rows.fields as the last
 * run left it, or NULL. */
PreparedRows *pipeline_run(PipelinePurpose purpose, const Table *table, const json_t *known_fields, GError **error);

/* Take steps 1 to 4, and step 5, for a caller that has something to do in between. */
PreparedRows *pipeline_select(PipelinePurpose purpose, const Table *table, const json_t *known_fields, GError **error);
bool pipeline_convert(PreparedRows *prepared, GError **error);

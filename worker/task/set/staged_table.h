/* Puts together what the batches of a set have staged for one table, so that it can be published. See set.h.
 *
 * A publish takes the tables one at a time, so its memory does not grow with their number. */
#pragma once

#include "worker/task/set/set.h"

/* The tables that the winning attempts of a set's run have staged. */
typedef struct {
    Task *task;
    TargetSession *session; /* the set's, with the outcome of its batches */
    json_t *positions;      /* of the tables in the plan, in the order in which they are published */
    GHashTable *ranks;      /* {a batch's number: its index in the outcome, plus one} */
} StagedTables;

/* Fills in the rest of `tables`, whose `task` and `session` are set. Fails with ERROR_STALE_PLAN if a part is gone. */
bool staged_tables_list(StagedTables *tables, GError **error);
void staged_tables_clear(StagedTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StagedTables, staged_tables_clear)

typedef struct {
    TableTask *task; /* its session is ready to be published, unless there is a failure */
    GError *failure; /* that a batch has left to the table, under `land: each`; or NULL */

    /* What the session borrows. */
    ReadOutcome *outcome;
    json_t *checkpoint;
} StagedTable;

/* Returns the table that has the index `index` in StagedTables.positions, with its accumulators merged. */
StagedTable *staged_table_open(const StagedTables *tables, size_t index, GError **error);
void staged_table_free(StagedTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StagedTable, staged_table_free)

/* Returns a new list of the quoted name that each staged table has in the target. */
Names *staged_tables_name_targets(const StagedTables *tables, GError **error);

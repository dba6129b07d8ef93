/* Chooses the rows that a run must read, such that no commit is missed, however late it comes.
 *
 * The plain rule `watermark > checkpoint` loses rows: a transaction stamps its rows when it writes them, and may commit
 * long after a later stamp has been read. There are two ways round that.
 *
 *   xmin_scan.h       for a table. It goes by the transaction that wrote each row, and not by any stamp.
 *   watermark_scan.h  for a view or a query, which has only its watermark. It keeps track of open transactions.
 *
 * With `watermark: log`, no rows need be chosen, since the server's log names them; see log/log.h.
 *
 * All build on the last run's checkpoint. So this module first has definition.h and history.h check that no row can
 * have changed without being written, and otherwise makes the run a complete read. */
#pragma once

#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/snapshot.h"

/* Which rows a run reads, and as of when. */
typedef struct {
    char *filter; /* a SQL condition; "true" for all rows */
    SourceSnapshot snapshot;

    /* These are set only for a run that moves the checkpoint: one that has watermarks, and no --from or --to. */
    json_t *watermarks;    /* for each watermark field, a SQL expression of type text whose highest value is kept */
    ServerLife life;       /* the life of the server whose history was checked; borrowed from the relation */
    bool needs_mark;       /* a batch is to call history_leave_mark() */
    bool are_in_log;       /* one batch is to take the rows from the log, and not from the table */
    bool may_be_rewritten; /* for a plan that `lists_states`: ALTER TABLE may have changed rows since the last run */
    json_t *former_names;  /* likewise, if the columns have changed: see TablePast.former_names */
} Changes;

/* Takes the run's snapshot, and fills in `changes`, which starts out zeroed and must be cleared even after a failure.
 * Puts the run's bounds, and what the next run needs to know, into the plan's accumulator. Sets Plan.ignores_checkpoint
 * if the checkpoint cannot be trusted. Fails with a config error if `watermark` or `scan` does not suit the relation.
 * `log` is NULL unless the run follows the log for some table. */
bool changes_find(const Relation *relation, Log *log, Plan *plan, Changes *changes, GError **error);

void changes_clear(Changes *changes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Changes, changes_clear)

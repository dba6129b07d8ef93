/* Follows tables by PostgreSQL's log, for `watermark: log`. One slot and one publication serve a table or a table set.
 *
 * A run has an ordinary snapshot, as any other does, and lands exactly those logged transactions that the snapshot
 * sees. So the log and a SELECT always show the same moment, and each table can take whichever way suits it:
 *
 *   - It follows the log. Its batch emits the last state of each row that has changed, and lists the deleted ones.
 *   - It is read whole, the first time, and whenever something has happened to it that the log does not tell.
 *   - It is polled by xmin, if it cannot be published without harm.
 *
 * All of them land together. The target applies the rows as it does those of an xmin scan, and only learns of deletes
 * in another way; see worker/load/mirror/mirror_deleted.h.
 *
 *   step      what is done                                                     where
 *   PLAN      fits the publication and the slot, and checks the checkpoint's   log_setup.h
 *             position. Then the snapshot is taken
 *             decides for each table whether it can follow the log             log_follow.h
 *   READ      reads the slot once, up to the snapshot                          this file, log_changes.h
 *             reduces each table's changes, and emits its rows                 log_rows.h
 *   CLEAN_UP  advances the slot to the committed checkpoint                    log_setup.h
 *
 * A table set reads the slot before it plans its tables, since most have no change and need no plan. A table that
 * stands alone is planned first, and its one batch reads the slot.
 *
 * The server gathers all that it decodes before it sends any. So a long backlog is *cut* into several runs. Such a run
 * lands an earlier moment than its snapshot shows, and may read nothing else from the source. If it turns out that it
 * must, the run is planned again without the cut. So it is if the target refuses the rows of that moment, which the
 * source may have corrected since. */
#pragma once

#include "worker/connectors/postgres/log/log_changes.h"
#include "worker/interface/connector.h"

/* What the planner tells the batches. It is the member `log` of Plan.context. */
typedef struct {
    LogPosition *from;
    char *publication;
    Names *tables;     /* the quoted names of those that are followed */
    char *tables_hash; /* from log_tables_hash_all() */
    bool begins_era;   /* there are no changes to read, and every table is read whole */
    char *cut_lsn;     /* where the run ends, if it is cut; else NULL */
    char *time;        /* the source's, just before the run's snapshot; NULL unless a table may keep history */
} LogPlan;

DECLARE_CODEC(LogPlan, log_plan, LOG_PLAN_CODEC)

/* The log, as one task sees it. */
typedef struct {
    LogPlan *plan;
    GPtrArray *tables;   /* of LogTable */
    GHashTable *by_name; /* {quoted name: LogTable} of the followed ones */

    /* For a batch. */
    char *snapshot;      /* its own */
    LogChanges *changes; /* NULL until log_read() has found them */
    GHashTable *landing; /* {LogTable: its last `log_table`, or NULL} of those that the run brings up to date */
} Log;

/* Takes over both arguments. */
Log *log_new(LogPlan *plan, GPtrArray *tables);
void log_free(Log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Log, log_free)

/* For a batch whose session `db` is in the run's snapshot. `plan` is an encoded LogPlan. Fails with ERROR_STALE_PLAN if
 * a table has changed since it was made, as by leaving the publication. */
Log *log_join(Db *db, const json_t *plan, GError **error);

/* Reads the slot, unless the run begins an era. It may open a second session at the source for a moment. */
bool log_read(Log *log, const ConnectorContext *source, Db *db, GError **error);

/* Returns the followed table of that quoted name, or NULL. `log` may be NULL. */
const LogTable *log_find_table(const Log *log, const char *name);

/* Returns NULL if the table has had no change, or the slot has not been read. */
const TableChanges *log_find_changes(const Log *log, const LogTable *table);

/* Notes that the run brings a table up to date, in whatever way. Any other table that has had changes will have to be
 * read whole. `known` is the `log_table` of the table's checkpoint, or NULL. */
void log_note_landing(Log *log, const LogTable *table, const json_t *known);

/* Returns what log_note_landing() was given. */
const json_t *log_find_known(const Log *log, const LogTable *table);

/* Whether an earlier run has passed over changes of the table. */
bool log_has_missed(const Log *log, const LogTable *table);

/* Fails with ERROR_STALE_PLAN if the run is cut, and so may read no row in its snapshot. `log` may be NULL. */
bool log_require_snapshot(const Log *log, GError **error);

/* The text of the snapshot that the run's position has. */
const char *log_landed_snapshot(const Log *log);

/* Puts the position that the run has reached into a batch's accumulator. */
void log_conclude(const Log *log, Accumulator *accumulator);

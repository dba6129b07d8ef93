/* A table set syncs many tables as one run: from one snapshot of the source, and in one transaction of the target.
 *
 * The set's run has the lease, the batches and the retries. Within its tasks, each table has a task of its own, a
 * TableTask, which goes through the same code as a table that runs alone, on the set's two sessions:
 *
 *   step      the set                                        each table
 *   SETTLE    records what runs in doubt have landed
 *   PLAN      takes the snapshot, and deals the tables that
 *             match into batches. Small ones share a batch
 *   READ      surveys the batch's tables in a few            if it may have changed: settles, plans, and is read. One
 *             statements, at the target and at the source    whose plan has several batches adds them to the run
 *   PUBLISH   runs `before` and `after`, and writes its      merges its accumulators, changes its table, and writes its
 *             receipt. Then has the checkpoints recorded     receipt, with its next checkpoint
 *
 * For example, let a set have 300 small tables and a large one, and let one of each change. The plan has three batches:
 * 250 small tables, 50 small tables, and the large one. The first two stage one table between them. The third finds
 * that its table needs four batches, and adds them. The publish changes two tables. The other 299 keep their
 * checkpoints, and nothing is written for them anywhere.
 *
 * A table's checkpoint is committed after its rows, as in any run. A crash in between leaves the set's run in doubt,
 * and the next settling of the set, or of one of its tables, finds the checkpoint in the table's receipt.
 *
 *   set_plan.h      PLAN; table_match.h chooses the tables, and table_places.h keeps them apart
 *   table_runs.h    PLAN of a verification, a replay or a range
 *   set_read.h      READ; set_survey.h finds the tables that can be left out
 *   set_publish.h   PUBLISH; staged_table.h puts a table's parts together
 *   set_record.h    SETTLE, and the end of PUBLISH
 *   set_inspect.h   `check` and `preview`
 *
 * This header has what they share. */
#pragma once

#include "common/config/set_table.h"
#include "worker/task/task_context.h"

/* A batch of a set. It has either `tables` or `spec`. */
typedef struct {
    int64_t position; /* of its first table, among all tables of the plan */
    Names *tables;    /* the first names of the tables that it is to survey and to plan */

    /* For a batch that the plan of one table has added. */
    json_t *spec;       /* the connector's */
    int64_t planned_in; /* the attempt that made that plan */
} SetBatch;

DECLARE_CODEC(SetBatch, set_batch, SET_BATCH_CODEC)

/* One table's share in a task of its set. */
typedef struct {
    Task task;
    TaskRequest request; /* the task's. Its `run` is the table's own */
    SetTable *table;
    TargetSession *session; /* on the set's connection */
} TableTask;

/* Returns a new task for `table`, within the task `set`, whose session on the target must outlast it. `own` has the
 * members of a RunContext in which the table's differs from the set's, beside its collection. */
TableTask *table_task_new(Task *set, const TargetSession *set_session, const SetTable *table, const json_t *own,
                          GError **error);
void table_task_free(TableTask *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableTask, table_task_free)

/* Returns a new object with all that table_task_new() needs as `own` in order to go on with the task's run. */
json_t *table_task_save(const TableTask *task);

/* Makes an error say which table of the set it is about. Returns false. */
bool table_task_blame(const TableTask *task, GError **error);

/* Sends the coordinator a request of the given kind on behalf of the set's run, and returns the answer. Takes over
 * `members`, which has the rest of the request. */
json_t *set_ask(const Task *set, const char *kind, json_t *members, GError **error);

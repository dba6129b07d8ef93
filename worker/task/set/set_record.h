/* Has the coordinator record the tables of a set that have landed, from their receipts. See set.h. */
#pragma once

#include "worker/task/task_context.h"

/* Commits the checkpoints and the counts of the tables that have landed in a set's run, under its staging name. That
 * run is the task's own, or one that is in doubt. It is safe to repeat. */
bool set_record_tables(const Task *task, const TargetSession *session, int64_t landed_run, const char *staging_name,
                       GError **error);

/* Settles the runs of TaskRequest.doubts: fences off their collections, records the tables that they have landed, and
 * sets Receipt.relatives. */
bool set_settle_doubts(const Task *task, const TargetSession *session, Receipt *receipt, GError **error);

/* Records the outcome of a run in which every table is up to date but those in `failures`, {first name: error}. */
bool set_record_failures(const Task *task, const TargetSession *session, json_t *failures, GError **error);

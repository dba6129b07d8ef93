/* A verification is a run that compares where another would publish.
 *
 * It holds the collection's lease, so the table keeps still. The source does not, so a row may differ merely because it
 * has changed since the last run. A verification therefore reads in up to three passes, each with a plan and batches of
 * its own:
 *
 *   PASS_FIRST   Checksums of ranges of the key, if the source can make them. If not, this pass is the next one.
 *   PASS_ROWS    A complete read, of only the ranges that differ. It notes each key that does.
 *   PASS_RECENT  What the next run would read. A key that comes there has merely changed since the last run.
 *
 * For example, of a million rows, one has been edited in the copy and one has since changed at the source. The first
 * pass finds two ranges that differ. The second reads those, and notes two keys. The third brings one of the two, which
 * is reported as changed. The other is reported as different. A pass that finds no difference is the last. */
#pragma once

#include "worker/task/task_context.h"

/* Fails if the collection has nothing to compare, and cuts the run's new plan down to what its pass needs. */
bool task_fit_plan_to_pass(const Task *task, const TargetSession *session, GError **error);

/* Compares what a pass has staged. Returns the next Verification, encoded for the wire. */
json_t *task_compare(Task *task, GError **error);

/* Finds changed rows by their watermark alone, without losing those of a transaction that commits late.
 *
 * A view or a query has no xmin, so a run reads from the checkpoint's watermark on. But a transaction may have stamped
 * rows below that, and not have committed yet. So each run lists the transactions that are open, and gives each a
 * "floor": the checkpoint from before it was first seen. The transaction began after that checkpoint's bound was fixed,
 * so its stamps cannot be lower. The run that finds it ended reads from its floor.
 *
 * For example, transaction T begins at 10:20, stamps a row 10:20, and commits at 12:30:
 *
 *   run at   finds         reads from   leaves the checkpoint   and the floors
 *   10:00    nothing open  ...          09:58                   none
 *   11:00    T open        09:58        10:50                   T: 09:58
 *   12:00    T still open  10:50        11:55                   T: 09:58
 *   13:00    T ended       09:58        12:59                   none
 *
 * The run at 13:00 finds T's row, although the checkpoint passed its stamp two runs before. Nobody can tell what a
 * transaction writes, so any long one costs such a step back, once.
 *
 * The transactions are listed twice, before the snapshot is taken and after it, because one may end in between. A floor
 * is kept for each that is in the first list, and the run goes back to the floor of each that is not in the second. A
 * transaction that ends between the two is thus covered by both runs, whichever side of the snapshot it fell on.
 *
 * None of this sees a stamp that an application has made up, or the primary's transactions from a standby. For those,
 * `window.lookback` is subtracted on top. */
#pragma once

#include "worker/connectors/postgres/checkpoint.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/snapshot.h"

/* Takes the run's snapshot into `snapshot`, puts the floors of the open transactions into the plan's accumulator, and
 * sets ReadTraits.may_miss_late_rows. The run's bounds must have been fixed before. It may wait a quarter of a second
 * for transactions to end.
 *
 * Returns a newly allocated SQL condition for the rows that are new since `checkpoint`, and for all rows of the
 * partitions in `attached`, which is from definition_check(). Fails only if the database does. */
char *watermark_scan_plan(const Relation *relation, const PostgresCheckpoint *checkpoint, const json_t *attached,
                          Plan *plan, SourceSnapshot *snapshot, GError **error);

/* For a table set, just after it has taken `snapshot` under READ COMMITTED: returns a new object that stands for all
 * transactions which had begun by then, and which the snapshot does not see. */
json_t *watermark_scan_list_missed(Db *db, const SourceSnapshot *snapshot, GError **error);

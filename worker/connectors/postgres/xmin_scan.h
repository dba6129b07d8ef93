/* Finds a table's changed rows by xmin, the id of the transaction that wrote each row.
 *
 * The checkpoint keeps each run's snapshot, and the next run reads the rows written by any transaction that this
 * snapshot could not see. Stamps do not come into it, so rows with NULL, future and backdated ones are all found. The
 * price is a scan of the table, since xmin has no index.
 *
 * A snapshot is written xmin:xmax:list. It cannot see the transactions in the list, which were in progress, nor those
 * from xmax on. Suppose that three runs have these snapshots:
 *
 *   run 1   100:106:100,103   reads every row that it can see
 *   run 2   100:110:100       103 has ended, and 106 to 109 have come and gone: reads the rows with xmin >= 103
 *   run 3   115:115:          100 has ended at last: reads the rows with xmin >= 100
 *
 * So a run starts at the lowest transaction that was in progress last time and has ended since or, if there is none, at
 * the last snapshot's xmax. A transaction that is still open costs nothing yet: its rows are invisible, and it is in
 * the new snapshot's list, so a later run will go back for it.
 *
 * Run 2 also reads the rows of 104 and 105 again, which the target finds unchanged. The test cannot be more exact,
 * because a row that was written under a savepoint has the id of a subtransaction. No snapshot lists that id, and all
 * that is known of it is that it is higher than its parent's.
 *
 * Deleted rows leave no xmin behind. They are found by counting the rows that are not read; see UnreadRows. */
#pragma once

#include "worker/connectors/postgres/checkpoint.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/snapshot.h"

/* Makes the run a complete read if the checkpoint has a snapshot whose transaction ids can no longer be compared with
 * the server's. Fails only if the database does. */
bool xmin_scan_check_checkpoint(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan,
                                GError **error);

/* Takes the run's snapshot into `snapshot`, and puts it into the plan's accumulator for the next run. Returns a newly
 * allocated SQL condition for the rows that are new since `checkpoint`. Sets ReadTraits.reads_only_changes, unless the
 * condition had to take in unchanged rows too. Fails only if the database does. */
char *xmin_scan_plan(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan,
                     SourceSnapshot *snapshot, GError **error);

/* Returns newly allocated SQL for the lowest id of a transaction that the snapshot `previous`, which is SQL too, may
 * not have seen. */
char *xmin_scan_first_new_xid_sql(const char *previous);

/* Follows the deletes of a source table on every run, without copying the table.
 *
 * An incremental read brings the rows that are new or changed. A deleted row leaves nothing to read, and an updated key
 * looks like a new row. So the batches also say how many rows they left unread, in the same snapshot. Every unread row
 * was there at the last run, whose count the record has, and so
 *
 *     rows at the last run - unread rows = old rows that were read again + old rows that are gone
 *
 * The run looks only as closely as it must:
 *
 *     READ_COUNT  If the table already has as many of the run's rows as that difference, no row is gone.
 *     READ_LIST   Otherwise the run is planned again, and the batches list the unread rows by key, or with no key by
 *                 hash. A row of the table that is neither listed nor read is gone. The next run lists at once, since
 *                 deletes tend to come again, and goes back to counting when its list shows none.
 *     READ_ALL    A complete read, where no list would do (see Search), or where the list and the table disagree in a
 *                 way that deletes do not explain.
 *
 * For example, the source had the keys 1 to 5. Then 2 is updated, 3 is deleted and 6 is inserted. The run reads 2 and
 * 6, and leaves three rows unread. Of the two old rows that this leaves, it has read only one again, so it lists 1, 4
 * and 5. The table's 3 is neither listed nor read, and goes.
 *
 * A row that has stopped meeting a condition is not among the run's rows, and goes in the same way. All of this rests
 * on the table being as the last run left it, which damage.h checks.
 *
 * A read of the source's log needs none of this, since it names the deleted rows; see mirror_deleted.h. */
#pragma once

#include "worker/load/apply/apply.h"

/* For converted rows, before they are applied: sets Policy.suspects to the rows that may be gone, if the policy follows
 * deletes and the read is not complete. Takes DETOUR_READ if the run must look more closely. */
bool mirror_find_deleted(Table *table, const Rows *rows, Policy *policy, GError **error);

/* After the rows are applied: notes in the record what the next run will compare with, and the table's standing. A
 * user's table that has turned out to hold only the source's rows becomes a mirror, and the policy then says so. Fails
 * if a complete read has not left a mirror with exactly its rows. */
bool mirror_conclude(Table *table, const Rows *rows, Policy *policy, GError **error);

/* Takes DETOUR_READ, for a table that someone else has changed. */
bool mirror_repair(Table *table, GError **error);

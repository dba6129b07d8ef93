/* Notices that someone else has changed a table's rows, so that the run reads everything and repairs it.
 *
 * An incremental read brings only what changed at the source, and would leave such damage in place for ever.
 * table_describe() sees what the catalog shows: a TRUNCATE, a replaced table, a dropped column. This file looks at the
 * rows, in one of two ways.
 *
 * A table that follows its source's deletes is *watched*. A run scans it, counts its rows, and groups them by the
 * transaction that wrote them, their xmin. The record keeps the count, the oldest transaction that was still running
 * (the horizon), and every xmin from the horizon on that the scan saw. For example:
 *
 *     run 1 sees xmins 700 and 905, while 903 is running     it keeps {horizon: 903, xids: [905]}
 *     someone updates a row in transaction 903, and commits
 *     run 2 sees xmins 700, 903 and 905                      903 is not below the horizon, and not known: damage
 *
 * A delete shows in the count, and an insert or an update as an unknown xmin. Which column an update wrote cannot be
 * told, so a write to the user's own column costs a complete read too.
 *
 * The scan comes before the run's changes. A second one follows if the table may have changed by more than those, as
 * through a trigger, a cascade or the user's own SQL. Otherwise the new count is worked out, and each transaction in
 * which the run writes rows leaves a row in tidemark_load.own_write. The next scan takes their xmins for known.
 *
 * A continuous run scans only when that is due; see damage_schedule_scan(). In between, it looks at just the rows that
 * it is about to change. Someone may have added one of those and deleted another, which no later scan could tell.
 *
 * Renaming an enum's label, or altering a composite type, edits rows without writing them. So the record of a watched
 * table also keeps the parts of its columns' types; see worker/load/core/type_parts.h.
 *
 * Any other table that one collection made and alone writes, with no `mode` or `missing`, is only *counted*, and only
 * when PostgreSQL's statistics say that rows have been deleted from it. */
#pragma once

#include "worker/load/table/table.h"

/* Before any change to the table: compares it with the record, sets `lost_rows` if it has been damaged, and notes in
 * the record how it is now. `is_watched` says whether this run follows deletes. */
bool damage_check(Table *table, bool is_watched, GError **error);

/* Just before the run's rows are applied, if the table is_unscanned: sets `*is_damaged` if someone else has written one
 * of the table's rows that have the key of one of `rows`, or that meet the SQL `suspects`, which may be NULL. */
bool damage_check_affected(const Table *table, const Rows *rows, const char *suspects, bool *is_damaged,
                           GError **error);

/* Call this after writing rows of the table, and before the savepoint under which that was done is released. */
bool damage_note_own_write(const Table *table, GError **error);

/* Returns the time, in milliseconds since 1970, until which continuous runs need not repeat a scan that has just ended.
 * That is 300 times as long as it took, so that scans hold up few changes, but from a second to a quarter of an hour.
 */
int64_t damage_schedule_scan(int64_t scan_ms);

/* Whether a run is to scan a watched table, given the `scan_due_ms` of its record. */
bool damage_is_scan_due(const RunContext *run, int64_t scan_due_ms);

/* After this transaction has changed the table: notes in the record how it is now. `growth` is the number of rows that
 * the run added less those that it removed, or NULL if that is not known, as after the user's own SQL. Sets `lost_rows`
 * if the table has changed by more than that, as by a cascade, or by someone's write in the meantime. */
bool damage_note_changes(Table *table, bool is_watched, const int64_t *growth, GError **error);

/* Copies what damage_check() has found from the record of `checked` to that of `table`. Both describe one table:
 * `checked` from before the user's `before` statements ran, and `table` from after. What those did is no damage. The
 * two may be the same Table. */
void damage_carry_over(Table *table, const Table *checked);

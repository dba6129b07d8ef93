/* Finds which ranges of a key differ between two PostgreSQL tables, so that a verification need read only those.
 *
 * Sending every row to the target is slow, and nearly all rows are usually equal. So the key is cut into about 1,000
 * ranges, at bounds that are sampled from the target's table. For each range, each side counts its rows and sums their
 * hashes. With the two bounds (300) and (600):
 *
 *   range   keys                    source: rows, sum    target: rows, sum
 *   0       below (300)             299, 8114            299, 8114            equal
 *   1       (300) up to (600)       300, -2750           299, 6391            a row is missing
 *   2       (600) and above         401, 5023            401, -1288           a value differs
 *
 * The 299 rows of range 0 are verified. The next pass reads the source with the filter `RANGE IN (1, 2)`, and compare.h
 * finds the very keys.
 *
 * Counts and sums add up, so the source's batches may split its table in any way. Each stages one row for each range
 * that it has met. A range goes by the bytes of the key's text, which serves any type and collation. Should the two
 * servers place a row differently, both its ranges differ, and are merely read. */
#pragma once

#include "worker/load/core/target_session.h"

/* Samples the bounds, and returns a new {range, list, columns}:
 *
 *   range     SQL for the number of a row's range
 *   list      a select list of that number, the count and the sum, to be grouped by its first item
 *   columns   the columns of that list, for stream_decode_columns()
 *
 * The SQL is valid for both the source's table and the target's. Returns JSON null if checksums cannot serve: the
 * collection must copy the source's rows as they are, into one table that exists and has all their columns. Fails only
 * if the database does. */
json_t *checksum_plan(const TableLoad *load, GError **error);

/* Compares the source's checksums, which are in staging, with the table's. `range` and `list` are from checksum_plan().
 * Returns a new {rows, filter}. `rows` counts the rows of the equal ranges. `filter` is SQL that is true for the rows
 * of the other ranges, or null if there are none. It must be called in a transaction. */
json_t *checksum_compare(const TableLoad *load, const char *range, const char *list, GError **error);

/* Cuts a read into batches of about `batch_rows` rows, each with a SQL condition for its share of the relation.
 *
 * A table is cut by ctid, which is where a row lies on disk: its page, and its place in that page. This is even for any
 * key or none, and PostgreSQL reads a range of ctids without touching other pages. An update gives a row a new ctid,
 * but all batches share one snapshot, so they all see the same version of each row.
 *
 * Pages are not equally full, and in an incremental run the changed rows may all be in a few of them. So the boundaries
 * come from a sample of the rows that pass the run's filter. Suppose that a table has 10,000 pages, of whose rows
 * 300,000 are to be read, and that `batch_rows` is 100,000:
 *
 *   1. The sample is 1,000 pages, a tenth of the table. It holds about 30,000 of the rows.
 *   2. A batch is to have 100,000 rows, and so a tenth of that, 10,000, of the sample. That makes three batches.
 *   3. In the order of ctid, the sample's rows number 10,000 and 20,000 are at (3340,7) and (6651,22).
 *   4. The conditions are   ctid < (3340,7)
 *                           ctid >= (3340,7) AND ctid < (6651,22)
 *                           ctid >= (6651,22)
 *
 * The ranges are half-open and the outer two unbounded, so the sample decides only how even the batches are, and never
 * which rows are read. Each partition numbers its pages from 0, so a batch takes its range from every partition.
 *
 * A view or a query has no ctid. It is cut in the same way by its key, with all rows in place of a sample, and gets one
 * more batch for the rows whose key has a NULL. If it has no key, or the key is computed, it is a single batch. */
#pragma once

#include "worker/connectors/postgres/changes.h"

/* Returns a new array with the SQL condition of each batch. Every row of the relation meets exactly one, and those that
 * pass the filter in `changes` are spread evenly. The plan's key must be set. Fails only if the database does. */
json_t *split_list_conditions(const Relation *relation, const Plan *plan, const Changes *changes, GError **error);

/* Cuts a relation into ranges of one column, each of which holds about a page of the rows that are to be read.
 *
 * The database numbers those rows in the column's order, and sends the value of the row that begins each page. With
 * pages of 3 rows and the ids 2, 3, 5, 7, 11, 13 and 17, the boundaries are 7 and 17, and the ranges are
 *
 *   id < 7        id >= 7 AND id < 17        id >= 17        id IS NULL
 *
 * The ranges are half-open and the outer two unbounded, so each row is in exactly one, wherever the boundaries fall.
 * They serve as the batches of a read that has no snapshot, and as the pages of one that has. */
#pragma once

#include "worker/connectors/odbc/clause.h"
#include "worker/connectors/odbc/paging.h"

/* Returns a new array of Clause: conditions of which every row of `from` meets exactly one, and over which the rows
 * that meet `filter` are spread evenly. If `paging` has no range column, or the rows fit one page, there is a single
 * condition, which is always true. Fails if the database does, as when it lacks ROW_NUMBER(). */
GPtrArray *odbc_ranges_list(Odbc *odbc, const char *from, const Paging *paging, const Clause *filter, GError **error);

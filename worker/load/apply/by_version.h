/* Writes the rows of a route with `mode: history`, whose table has a row for each version of each of the source's.
 *
 * A version is valid from TABLE_VALID_FROM up to, but not including, TABLE_VALID_TO. That is NULL for the *current*
 * version. To the rest of worker/load/ the current versions are the table, and the others are not there, as the rows
 * that `missing: mark` has marked are not. So by_key.c decides which rows have changed and which are gone. Where it
 * would delete a row, the version is closed. Where it would update one, the version is closed and another is inserted:
 *
 *     at 10:00 the run brings (7, 'open')      7 | open | 10:00 | 11:00
 *     at 11:00 it brings (7, 'paid')           7 | paid | 11:00 | 12:00
 *     at 12:00 it finds 7 gone
 *     at 13:00 it brings (7, 'paid') again     7 | paid | 13:00 |
 *
 * A clock may stand still or go back. So a version lasts at least a microsecond, and begins no earlier than the one
 * before it has ended.
 *
 * A column that is new to the table has not changed any row. The current versions get their values in it in place. */
#pragma once

#include "worker/load/apply/change.h"

/* Returns the head of a statement that closes versions, for Change.remove. Newly allocated. */
char *by_version_close_sql(const TableLoad *load);

/* Gives a new version to each of the run's rows that has no current one, or that meets `changes` with it. That is a
 * condition on `t` and `s`. The rows must have no tombstones among them. Adds to the change's counts. */
bool by_version_write(const Change *change, const char *changes, GError **error);

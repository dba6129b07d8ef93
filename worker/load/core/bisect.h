/* Runs a statement on all rows of a table but those that it fails on, and finds each of those.
 *
 * A publish converts and writes rows with one statement for many. If one row is bad, PostgreSQL undoes the whole
 * statement. It reports only the first bad value, and not which row has it. A savepoint for every row would find them
 * all, but would slow down every run for the sake of a rare one.
 *
 * So the statement is attempted on one range of the table's rows after another, each under a savepoint. What a
 * successful attempt has done is kept. A range that fails with a data error is undone and halved, and both halves are
 * attempted, until a single row is left, which is rejected. For example, with eight rows of which the sixth is bad:
 *
 *     rows 1-8         fail
 *       rows 1-4       are kept
 *       rows 5-8       fail
 *         rows 5-6     fail
 *           row 5      is kept
 *           row 6      fails, and is rejected
 *         rows 7-8     are kept
 *
 * The ranges are of ctid, the place where a row is stored. Such a range needs no index and costs only its own pages to
 * read, so a few bad rows add little to a clean run.
 *
 * A statement may also fail whatever its rows are, as on a bad constant. That shows when it fails on a range that
 * cannot hold a row, and its error is then returned before any row has been blamed. */
#pragma once

#include "worker/load/core/target_session.h"

/* In both callbacks, `range` is a SQL condition that is true for some of the table's rows. */
typedef struct {
    /* Runs the statement on the rows in the range. */
    bool (*attempt)(void *context, const char *range, GError **error);

    /* Deals with the one row in the range. The attempt has failed on it with the data error `cause`, and has been
     * undone. If this fails, so does the whole search. */
    bool (*reject)(void *context, const char *range, const GError *cause, GError **error);

    void *context;

    /* The first attempt is on the whole table. Rows may need one another, as with a foreign key from a table to itself,
     * and are then split up only if they fail together. */
    bool attempts_all_rows_first;
} BisectOps;

/* Has each row of `table`, which is quoted, either kept by a successful attempt or rejected. Must be called in a
 * transaction. Fails at once on any error that is not ERROR_DATA. */
bool bisect_failing_rows(Db *db, const char *table, const BisectOps *ops, GError **error);

/* Runs one statement under a savepoint. If it fails with ERROR_DATA, undoes it, sets `*refusal` to that error, and
 * returns true. Any other error is a failure. */
bool bisect_try(Db *db, const char *sql, GError **refusal, GError **error);

/* As bisect_try(), for any statements that the caller runs between the two calls. The caller leaves their error, if
 * there is one, in `*refusal`. bisect_end_try() moves it to `error` unless it is ERROR_DATA. */
bool bisect_begin_try(Db *db, GError **error);
bool bisect_end_try(Db *db, GError **refusal, GError **error);

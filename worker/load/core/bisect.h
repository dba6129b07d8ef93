/* Finding the rows that a statement refuses.
 *
 * PostgreSQL tells only of the first, and then undoes the statement. So it is run on one part of a table after another,
 * each under a savepoint, and a part that fails is halved until one row is left. The parts are ranges of ctid, which
 * cost only their own pages to read, so a few bad rows add little to a clean run. */
#pragma once

#include "worker/load/core/target_session.h"

/* `range` is a SQL condition on the table's rows. */
typedef struct {
    bool (*attempt)(void *context, const char *range, GError **error);
    /* For one row, on which the attempt has failed with a data error, and been undone. */
    bool (*reject)(void *context, const char *range, const GError *cause, GError **error);
    void *context;
    bool is_whole_first; /* rows may need one another, so they are parted only if they fail together */
} BisectOps;

bool bisect_failing_rows(Db *db, const char *table, const BisectOps *sieve, GError **error);

/* Runs a statement. If it fails with a data error, undoes it and sets `*refusal` in place of failing. */
bool bisect_try(Db *db, const char *sql, GError **refusal, GError **error);

/* As bisect_try(), for any statements between the two calls. They leave their error, if any, in `*refusal`. */
bool bisect_begin_try(Db *db, GError **error);
bool bisect_end_try(Db *db, GError **refusal, GError **error);

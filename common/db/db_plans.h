/* Prepares the statements that a session repeats, so that the server need not parse and plan them each time.
 *
 * A table set runs the same few dozen statements for each of its tables, and a continuous collection does so several
 * times a second. Most of them read the catalog, and cost several times as much to plan as to run. Only db.c uses this
 * file. */
#pragma once

#include "common/db/db_transport.h"

typedef struct DbPlans DbPlans;

DbPlans *db_plans_new(void);
void db_plans_free(DbPlans *plans);

/* Whether it is time to start afresh. The tables may have outgrown their plans, and other statements may want room. */
bool db_plans_are_old(const DbPlans *plans);

/* Notes that `sql` is about to be run. Sets `*name` to the prepared statement to run in its place, or to NULL if it has
 * not come before. `plans` owns the name. Fails if the server refuses to prepare the statement. */
bool db_plans_find(DbPlans *plans, DbTransport *transport, const char *sql, const char **name, GError **error);

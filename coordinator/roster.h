/* The runs that one coordinator drives, and the leases that entitle it to. */
#pragma once

#include "coordinator/run.h"

typedef struct Roster Roster;

/* Borrows its arguments. `holder` is the name on our leases. With `adopts_orphans`, it also takes
 * over any run whose lease expires. */
Roster *roster_new(Store *store, Fleet *fleet, const char *holder, int lease_ms, bool adopts_orphans);
void roster_free(Roster *roster);

/* Renews leases and adopts runs when that is due, and hands out tasks, to each run in turn. */
void roster_serve(Roster *roster);

/* Each takes a lease if it needs one, and returns the run's id as JSON. */
json_t *roster_start(Roster *roster, const char *collection, bool full, bool allow_shrink, GError **error);
json_t *roster_retry(Roster *roster, int64_t run, bool allow_shrink, GError **error);
json_t *roster_cancel(Roster *roster, int64_t run, GError **error);

/* The run, if we hold its lease. */
Run *roster_find(const Roster *roster, int64_t run);

/* Calls `action` on every run. */
void roster_each(Roster *roster, void (*action)(Run *run));

bool roster_is_empty(const Roster *roster);

/* Whether the last renewal reached the database. */
bool roster_is_healthy(const Roster *roster);

/* Lets our leases expire now, so that another coordinator can take the runs over without waiting. */
void roster_surrender(Roster *roster);

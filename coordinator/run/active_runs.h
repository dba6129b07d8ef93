/* The runs that one coordinator drives, and the leases that entitle it to. */
#pragma once

#include "coordinator/run/run.h"

typedef struct ActiveRuns ActiveRuns;

typedef enum {
    ROSTER_OWN_RUNS,     /* only those that it is asked for */
    ROSTER_STANDING,     /* also those whose tick comes or whose lease expires, so long as it has a worker */
    ROSTER_HANDING_OVER, /* it begins no task, and gives each run up when its last task ends */
} RosterDuty;

/* Borrows its arguments. `holder` is the name on our leases. */
ActiveRuns *roster_new(Store *store, Fleet *fleet, const char *holder, int lease_ms);
void roster_set_duty(ActiveRuns *roster, RosterDuty duty);

/* Gives up whatever leases are left, so that another coordinator need not wait for them. */
void roster_free(ActiveRuns *roster);

/* Tends leases and schedules when that is due, and hands out tasks, in order of rank. Fails only if the
 * schema has become one that this program must not touch. */
bool roster_serve(ActiveRuns *roster, GError **error);

/* Has the next roster_serve() look for ticks that have come. */
void roster_wake(ActiveRuns *roster);

/* Each takes a lease if it needs one, and returns the run's id as JSON. `request` is tidemark.run_start()'s. */
json_t *roster_start(ActiveRuns *roster, const char *collection, const json_t *request, GError **error);
json_t *roster_retry(ActiveRuns *roster, int64_t run, bool allow_shrink, GError **error);
json_t *roster_cancel(ActiveRuns *roster, int64_t run, GError **error);

/* The run, if we hold its lease. */
Run *roster_find(const ActiveRuns *roster, int64_t run);

/* Calls `action` on every run. */
void roster_each(ActiveRuns *roster, void (*action)(Run *run));

bool roster_is_empty(const ActiveRuns *roster);

/* Whether the last renewal reached the database, and it is not handing over. */
bool roster_is_healthy(const ActiveRuns *roster);

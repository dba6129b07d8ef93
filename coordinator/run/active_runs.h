/* The runs that one coordinator drives, and the leases that entitle it to.
 *
 * A collection must have only one run at a time, although there may be several coordinators and any of them may die or
 * freeze. There is no election. Each collection has a lease, which is a row in PostgreSQL with a holder, a time of
 * expiry and a token. The token grows whenever the lease is granted, and every statement that changes a run must give
 * the newest. So the expiry decides only when another coordinator may take over. It is the token that keeps the old
 * holder out.
 *
 * Ten times in a lease's length, and at least once a second, a coordinator tends its leases:
 *
 *   1. It renews them all. That also shows which runs are to be cancelled, and which leases have passed to another.
 *   2. It lists itself as able to take runs over, if it is standing and has a worker.
 *   3. It starts the runs that are due, and adopts each run whose lease it holds but which it is not driving. A
 *      standing coordinator also adopts the runs whose leases have expired.
 *
 * Adopting is the only way in which a run comes to be driven. An RPC call that starts a run merely takes its lease. And
 * a run that was dropped, because the database was out of reach, is simply adopted again. For example, with leases of
 * ten seconds and two standing coordinators:
 *
 *   time
 *    0   A starts run 7, adopts it with the token 100, and settles it with 101. Its batches are being read.
 *    4   A renews the lease until 14, and then freezes.
 *   14   B finds the lease expired, and adopts run 7 with the token 102. The attempts that were in flight are void.
 *   15   B has settled with the token 103, which fences A's tasks off in the target. It goes on with the batches left.
 *   20   A wakes with a batch's report in hand. tidemark.batch_collect() refuses the token 101, and A lets the run go.
 *        Had there been no report, A's next renewal would not have listed run 7, with the same effect.
 *
 * A coordinator that is being stopped, or that has no worker while another has one, does not make its successor wait.
 * It hands its runs over: it sends no new task, and lets each lease expire as soon as the run's last task has ended.
 *
 * migrations/functions/lease.sql has the database's side. slot_sharing.h says which run gets a free slot. */
#pragma once

#include "coordinator/run/run.h"

typedef struct ActiveRuns ActiveRuns;

/* Which runs a coordinator takes on. */
typedef enum {
    DUTY_OWN_RUNS,     /* only those that it is asked for, and those that follow from them */
    DUTY_STANDING,     /* also those whose schedule is due or whose lease has expired, so long as it has a worker */
    DUTY_HANDING_OVER, /* none. It sends no new task, and gives each run up when its last task ends */
} Duty;

/* Borrows its arguments. `holder` is the name on our leases, and `lease_ms` their length. The duty is DUTY_OWN_RUNS. */
ActiveRuns *active_runs_new(Store *store, Fleet *fleet, const char *holder, int lease_ms);

/* Gives up whatever leases are left, so that another coordinator need not wait for them to expire. */
void active_runs_free(ActiveRuns *active);

void active_runs_set_duty(ActiveRuns *active, Duty duty);

/* Tends the leases if that is due, and hands out tasks. An outage of the database is only logged. Fails if a newer
 * release has migrated the schema, which this program must then not touch. */
bool active_runs_serve(ActiveRuns *active, GError **error);

/* Has the next active_runs_serve() tend the leases, and so start and adopt whatever runs are waiting. */
void active_runs_wake(ActiveRuns *active);

/* How many continuous runs have ended here with no next run to follow at once. */
int64_t active_runs_count_rests(const ActiveRuns *active);

/* These queue a new run, queue an ended run again, and ask a run to stop. Each takes the lease if it needs to, and
 * returns the run's id as new JSON. They fail with ERROR_LEASE_HELD if another run is in the way. `request` is as
 * tidemark.run_start() takes it. */
json_t *active_runs_start(ActiveRuns *active, const char *collection, const json_t *request, GError **error);
json_t *active_runs_retry(ActiveRuns *active, int64_t id, bool allow_shrink, GError **error);
json_t *active_runs_cancel(ActiveRuns *active, int64_t id, GError **error);

/* Returns the run with that id if we are driving it and it has not ended. Otherwise returns NULL. */
Run *active_runs_find(const ActiveRuns *active, int64_t id);

/* Calls `action` on every run. */
void active_runs_each(ActiveRuns *active, void (*action)(Run *run));

/* Whether there is no run left, not even one that is cleaning up. */
bool active_runs_is_empty(const ActiveRuns *active);

/* Whether the leases were last tended without an error, and the duty is not DUTY_HANDING_OVER. */
bool active_runs_is_healthy(const ActiveRuns *active);

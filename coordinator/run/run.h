/* One run, which a coordinator drives from its lease to its end by handing tasks to workers.
 *
 * PostgreSQL holds everything that matters about a run. So a Run may be dropped at any moment, and it is dropped
 * whenever the database fails us. Whoever holds the lease next, which may be this same process, adopts the run and
 * begins by settling it. Starting, retrying, taking over and recovering are all that one path. run_internal.h explains
 * the steps.
 *
 * A Run never blocks on a worker. active_runs.c calls run_advance() to have it send a task, and the fleet calls it back
 * with the task's report. */
#pragma once

#include "coordinator/dispatch/fleet.h"
#include "coordinator/store/store.h"

typedef struct Run Run;

/* Takes on the run in a row of tidemark.run_adopt(). Borrows `store` and `fleet`. If the run's settings cannot be
 * opened, it is stored as failed, and the Run that is returned is over already. */
Run *run_new(Store *store, Fleet *fleet, const json_t *adopted);

/* The run must be over, unless the fleet is never to be served again. */
void run_free(Run *run);

typedef enum {
    RUN_MOVED,      /* it has sent a task or gone on to another step, so it is worth calling again at once */
    RUN_WAITS,      /* for a report, for time to pass, or for a worker with its connectors to join */
    RUN_WANTS_SLOT, /* it would go on, but no worker with its connectors has a free slot */
} RunProgress;

/* Sends at most one task. */
RunProgress run_advance(Run *run);

/* The run's present claim to a free slot; see slot_sharing.h. */
Rank run_rank(const Run *run);

/* Cancels the run, as soon as it is known not to have published. If it turns out to have, it succeeds. */
void run_cancel(Run *run);

/* Ends the run now, and leaves it to the next run to find out whether this one published. */
void run_abort(Run *run);

/* Stops driving the run and kills its tasks, but stores nothing. Its snapshot is left for whoever takes it over. */
void run_detach(Run *run);

int64_t run_id(const Run *run);

/* False once the run has ended, though it may still be cleaning up. */
bool run_holds_lease(const Run *run);

typedef enum {
    SEQUEL_NONE,
    SEQUEL_STARTED,   /* it has started another run under our name, which is now waiting to be adopted */
    SEQUEL_REQUESTED, /* it may also have asked for runs of other collections, which have yet to be started */
} RunSequel;

/* Says what the run has led to since the last call. */
RunSequel run_take_sequel(Run *run);

/* Whether the run is a continuous one that has ended, and has not passed its lease on to the next. */
bool run_has_come_to_rest(const Run *run);

/* Whether nothing is left to do but run_free(). */
bool run_is_over(const Run *run);

/* Adds to a result of tidemark.run_describe() what only the run's coordinator knows: `step`, `waits_for` and
 * `rows_in_flight`. The run must hold its lease. */
void run_add_progress(const Run *run, json_t *description);

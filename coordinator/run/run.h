/* One run, driven from its lease to its end by handing tasks to workers.
 *
 * PostgreSQL holds everything that matters about a run, so this object may be dropped at any moment,
 * and is whenever the database fails us. Whoever holds the lease next, which may be this process,
 * adopts the run and begins by settling it. Starting, retrying, taking over and recovering are that
 * one path. */
#pragma once

#include "coordinator/dispatch/fleet.h"
#include "coordinator/store/store.h"

typedef struct Run Run;

/* From a row of tidemark.run_adopt(). Borrows `store` and `fleet`. */
Run *run_new(Store *store, Fleet *fleet, const json_t *adopted);
void run_free(Run *run);

typedef enum {
    RUN_MOVED, /* it is worth calling again at once */
    RUN_WAITS,
    RUN_WANTS_SLOT,
} RunProgress;

/* Hands out at most one task. */
RunProgress run_advance(Run *run);
Rank run_rank(const Run *run);

/* Stops the run as soon as it is known not to have landed. One that has landed succeeds. */
void run_cancel(Run *run);

/* Cancels now, and leaves it to the next run to find out whether this one landed. */
void run_abort(Run *run);

/* Stops driving, and stores nothing. Its snapshot is left for whoever takes it over. */
void run_detach(Run *run);

int64_t run_id(const Run *run);

/* False once the run has ended, though it may still be cleaning up. */
bool run_holds_lease(const Run *run);

/* Says, once, that it has started another run under our name, which is now waiting to be adopted. */
bool run_started_another(Run *run);

/* Nothing is left to do but run_free(). */
bool run_is_over(const Run *run);

/* Adds to a description from the database what only the driver knows: `step`, `waits_for`, and rows in flight. */
void run_add_progress(const Run *run, json_t *description);

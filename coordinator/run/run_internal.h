/* A run is a state machine. Each state is a step, and in each step the run hands one kind of task to workers.
 *
 *     SETTLE -> PLAN -> READ -> [MERGE] -> [PREPARE -> WRITE] -> PUBLISH -> CLEAN_UP -> DONE
 *       ^                |                                          |
 *       +-- stale plan --+------- any error, or too little read ----+
 *
 * READ and WRITE have a task for each batch, and every other step has one. MERGE is only for a connector that merges
 * its own state, and PREPARE and WRITE are only for a run that writes back. A verification has COMPARE in place of all
 * that lies between READ and CLEAN_UP, and may go round again; see worker/task/verify.c. A table set's
 * verification, replay or range has no batches, and stays in READ while runs of its tables do the work.
 *
 * The hard part is that a publish commits in the target, and the checkpoint in Tidemark's database. No transaction
 * spans the two, and a worker's silence does not mean that its publish failed. Settling resolves this. It takes a new
 * token, with which a worker fences off every earlier task of the collection, so that nothing more can land. The worker
 * then reads the target's receipt, which names the last publish that did land.
 *
 * Settling comes first in every run, because the run before may have died between publishing and committing. It also
 * follows every publish that did not report success. From there the run goes on with whatever is still good: its plan,
 * and its finished batches. For example, a worker freezes while it publishes:
 *
 *   step      token
 *   SETTLE    101    The receipt is that of the last run, and agrees with the checkpoint.
 *   PLAN      101    The worker makes the staging table S, and three batches. They are stored.
 *   READ      101    Each batch's result is stored. After the last, the next checkpoint is stored as pending. From here
 *                    on the run is in doubt, which means that it may have published.
 *   PUBLISH   101    The worker stops answering, and the fleet reports a transient error.
 *   SETTLE    102    Another worker ends the frozen one's session, and raises the receipt's token to 102.
 *
 * If the receipt now names S, the publish had committed. The pending checkpoint becomes the current one, and the run
 * has succeeded. If it does not, the publish never can commit, since its token is too low. The run then goes to READ,
 * finds every batch done, merges again, and publishes with the token 102. Either way the rows land once.
 *
 * A run that is to fail or be cancelled while it is in doubt also settles first, so that it is not called failed when
 * its rows have landed.
 *
 *   run.c         A run's beginning and its ends.
 *   run_tasks.c   Sends the tasks of the present step, and takes their reports.
 *   steps.h       What each step asks of a worker, and does with the result.
 *   retry.c       What a run does about each class of error. */
#pragma once

#include "coordinator/run/merge.h"
#include "coordinator/run/run.h"

typedef enum {
    STEP_SETTLE,
    STEP_PLAN,
    STEP_READ,
    STEP_MERGE,
    STEP_COMPARE,
    STEP_PREPARE,
    STEP_WRITE,
    STEP_PUBLISH,
    STEP_CLEAN_UP, /* the run has ended, and its lease has been released */
    STEP_DONE,
} Step;

/* What a run remembers of the servers that have turned its tasks away, as busy or as over a rate limit. */
typedef struct {
    int64_t since_ms;     /* when that began. It is 0 again after any result but that of settling */
    int rate_limit_count; /* of the tasks that have met a rate limit since then */

    int busy_count;         /* of all tasks that were put back because a server was busy */
    int64_t last_busy_ms;   /* when a server was last busy, or 0 */
    int64_t tasks_admitted; /* how many of the run's tasks were still in flight then */
} Refusals;

struct Run {
    Store *store;
    Fleet *fleet;

    /* What every task is told. Requests in flight borrow it, so it is changed in place and never replaced. */
    RunContext *context;

    Step step;
    int64_t not_before_ms; /* no task is sent before this */
    Accumulator *planned;  /* the plan's accumulator, which is left out of the plan in `context` */
    MergedRead *merged;    /* NULL until all batches have been read */

    /* Of BatchAttempt: the batches of a write-back that no worker has in hand. They are not stored, because the outbox
     * in the target knows which are left. */
    GQueue unwritten;

    /* For sharing slots; see slot_sharing.h. */
    int64_t queued_us;    /* when the run last went to the back of the queue, by the wall clock */
    int64_t slot_time_ms; /* that its tasks have used since */

    /* For deciding when to give up. */
    int failures[STEP_DONE];    /* of each step that has one task. A batch has its own count */
    int replan_count;           /* for lost snapshots or staging tables */
    int64_t had_worker_ms;      /* when there last was a worker with the run's connectors */
    int64_t snapshot_opened_ms; /* the earliest that the plan's snapshot can have come to depend on a worker */
    bool has_read_batch;        /* of the present plan */
    Refusals refusals;

    const char *waits_for; /* the name of another collection whose run this one waits for, or NULL */
    bool is_cut;           /* the read was cut short, so another run follows at once */
    bool is_continued;     /* the next run of a continuous schedule has its lease */
    RunSequel sequel;      /* see run_take_sequel() */

    /* What the next settling is to do. */
    bool is_in_doubt;    /* the run may have published */
    bool needs_new_plan; /* the plan and its batches are to be forgotten */
    bool is_stopping;    /* the run is to end, unless it has published */
    GError *failure;     /* why it is stopping; NULL for a cancellation */

    /* The name of the connection that `failure` shows to be down, or NULL. The run owns it. */
    char *failed_connection;
};

/* Kills the run's tasks, and makes `step` the present one. Also keeps or gives up the plan's snapshot, as the step
 * needs. */
void run_go_to(Run *run, Step step);

/* Goes back to settling, which will forget the plan. */
void run_plan_again(Run *run);

/* Fails the run with `failure`, or cancels it if that is NULL. A run that may have published settles first. */
void run_stop(Run *run, const GError *failure);

/* Stores the outcome that run_stop() was given, releases the lease, and goes on to clean up. */
void run_end(Run *run);

/* Goes on to clean up after a publish that the database has recorded. `counts` is that publish's result. */
void run_succeed(Run *run, const PublishResult *counts);

/* Puts a batch of a write-back at the front of `unwritten`, to be handed out next. */
void run_put_back_write(Run *run, int64_t batch, int64_t failures);

/* Whether the present step has a task for each batch, and not just one. */
bool run_step_has_batches(const Run *run);

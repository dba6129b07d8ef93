/* The steps, and the ways back:
 *
 *     SETTLE -> PLAN -> READ -> MERGE -> [PREPARE -> WRITE] -> PUBLISH -> STEP_CLEAN_UP
 *       ^                |                                        |
 *       +--- stale plan -+------ any error, or too little read ---+
 *
 * A verification has COMPARE in place of all that follows MERGE, and may go round again; see worker/task/verify.c.
 * The two in brackets are for a run that writes back. Its outbox knows which batches are left, so we store nothing.
 *
 * Settling fences off every earlier task and asks the target what has landed. It comes first in
 * every run, because the run before may have died between publishing and committing, and it follows
 * any publish that did not report success, because silence does not mean failure. From there the
 * run resumes with whatever is still good: its plan, and its finished batches. */
#pragma once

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
    STEP_CLEAN_UP,
    STEP_DONE
} Step;

struct Run {
    Store *store;
    Fleet *fleet;
    int64_t id;
    int64_t token;
    json_t *brief;  /* what every order carries: settings, connections, checkpoint, plan */
    json_t *merged; /* from merge_results() */

    json_t *unwritten; /* [{batch, failures}] that no worker has in hand */
    Step step;
    int64_t not_before_ms;
    int64_t staffed_ms; /* when a worker last had the connector */
    int failures[STEP_DONE];
    int replans;
    int64_t holding_ms; /* since when it has wanted its snapshot */
    bool has_read;      /* a batch of this plan */
    int64_t busy_ms;    /* since when a server has had no room, or 0 */
    int busy_answers, throttles;
    int64_t queued_us, used_ms; /* when its turn began, and the slot time since */

    const char *waits_for; /* another collection */
    bool is_cut;
    bool has_started_another;

    bool in_doubt; /* may have published */
    bool replan;
    bool stopping;
    GError *cause; /* of stopping; NULL for a cancellation */
};

int64_t run_setting(const Run *run, const char *name);
void run_go_to(Run *run, Step step);

/* Fails the run, or with no cause cancels it; if it may have published, only after settling. */
void run_stop(Run *run, const GError *cause);

/* Stores the outcome that run_stop() chose. */
void run_end(Run *run);

/* Each step has a function that fills in its next order, or sets `*order` to NULL if there is none
 * for now, and one that accepts a result. Both fail only if the database does. See steps.c. */
typedef struct {
    const char *name;
    bool (*order)(Run *run, const Worker *worker, json_t **order, GError **error);
    bool (*accept)(Run *run, const Report *report, GError **error);
    Step retry_from;
} StepActions;
extern const StepActions STEPS[];

/* What becomes of a task that ended with no result, and of a run whose statement failed. See setbacks.c. */
bool run_handle_task_failure(Run *run, const Report *report, GError **error);
void run_handle_store_error(Run *run, const GError *error);

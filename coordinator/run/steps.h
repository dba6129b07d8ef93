/* What each step of a run asks of a worker, and what it does with the result, when all goes well.
 *
 * run_internal.h explains the order of the steps, and retry.h what happens when a task fails. */
#pragma once

#include "coordinator/run/run_internal.h"

typedef enum {
    NEXT_TASK_READY,  /* the request is to be sent */
    NEXT_TASK_NONE,   /* there is no task for now. The run may have gone on to another step */
    NEXT_TASK_FAILED, /* the error is set */
} NextTask;

/* Both functions fail if the database does, or if the run cannot go on. retry_handle_step_error() takes the error. */
typedef struct {
    TaskKind kind;

    /* Where the run goes when the step's task is to be tried again. A batch is tried again where it is. */
    Step retry_from;

    /* Is called when `worker` has a free slot for the run. It does what must come before the step's next task, and
     * fills in the members of `request` that belong to its kind. It is NULL if there is nothing to do. */
    NextTask (*fill_request)(Run *run, const Worker *worker, TaskRequest *request, GError **error);

    /* Is called with a report that has a result. It stores the result, and moves the run on if the step is finished. */
    bool (*accept_result)(Run *run, const Report *report, GError **error);
} StepActions;

/* Has a row for each Step but STEP_DONE. */
extern const StepActions STEPS[STEP_DONE];

/* Tasks that belong to no run, such as trying a connection or previewing a collection.
 *
 * Each waits in a queue until a worker has a free slot, and is then tried once. Nothing about it is stored, and a
 * failure is not retried. Only if the worker turns out to have no slot after all does the task go back to waiting. */
#pragma once

#include "coordinator/dispatch/fleet.h"

typedef struct OneOffTasks OneOffTasks;

/* Is called exactly once for each task: with its result, with an error, or with neither if it was cancelled. Its
 * arguments are borrowed. */
typedef void (*OneOffHandler)(void *context, const TaskRequest *request, const TaskResult *result, const GError *error);

/* Borrows `fleet`. */
OneOffTasks *one_off_tasks_new(Fleet *fleet);

/* The tasks that are left fail with a transient error. */
void one_off_tasks_free(OneOffTasks *tasks);

/* Queues a task, and takes over `request`, whose context must have a source. The task may take `timeout_ms`. The wait
 * for a slot may take as long again, but a minute at most. */
void one_off_tasks_add(OneOffTasks *tasks, TaskRequest *request, int timeout_ms, OneOffHandler handler, void *context);

/* Ends the task that was added with `context`, if there is one. */
void one_off_tasks_cancel(OneOffTasks *tasks, const void *context);

/* Sends the waiting tasks for which there is a slot, and fails those that have waited too long. */
void one_off_tasks_serve(OneOffTasks *tasks);

/* Whether no task is waiting or in flight. */
bool one_off_tasks_are_done(const OneOffTasks *tasks);

/* Tasks that belong to no run, such as trying a connection. Each waits for a slot, and is tried once. */
#pragma once

#include "coordinator/dispatch/fleet.h"

typedef struct OneOffTasks OneOffTasks;

/* Called exactly once, with a result or an error. */
typedef void (*OneOffHandler)(void *context, const json_t *order, const json_t *result, const GError *error);

/* Borrows `fleet`. */
OneOffTasks *one_off_tasks_new(Fleet *fleet);

/* Fails those that are left. */
void one_off_tasks_free(OneOffTasks *errands);

/* Takes over `order`, whose `source` names the connector that it needs. The task may take `timeout_ms`, and
 * the wait for a slot as long, up to a minute. */
void one_off_tasks_add(OneOffTasks *errands, json_t *order, int timeout_ms, OneOffHandler handler, void *context);

/* Ends the one with that context, whose handler gets neither a result nor an error. */
void one_off_tasks_cancel(OneOffTasks *errands, const void *context);

void one_off_tasks_serve(OneOffTasks *errands);
bool one_off_tasks_are_done(const OneOffTasks *errands);

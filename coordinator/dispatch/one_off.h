/* Tasks that belong to no run, such as trying a connection. Each waits for a slot, and is tried once. */
#pragma once

#include "coordinator/dispatch/fleet.h"

typedef struct Errands Errands;

/* Called exactly once, with a result or an error. */
typedef void (*ErrandHandler)(void *context, const json_t *order, const json_t *result, const GError *error);

/* Borrows `fleet`. */
Errands *errands_new(Fleet *fleet);

/* Fails those that are left. */
void errands_free(Errands *errands);

/* Takes over `order`, whose `source` names the connector that it needs. The task may take `timeout_ms`, and
 * the wait for a slot as long, up to a minute. */
void errands_add(Errands *errands, json_t *order, int timeout_ms, ErrandHandler handler, void *context);

/* Ends the one with that context, whose handler gets neither a result nor an error. */
void errands_cancel(Errands *errands, const void *context);

void errands_serve(Errands *errands);
bool errands_are_done(const Errands *errands);

/* `schedule: on_arrival`, which runs a collection when its source has something new. There are two ways to find out.
 *
 * A worker peeks at the source now and then, in a one-off task. A peek returns a change marker, such as a hash of a
 * listing, and a run is due when the marker differs from the last. No event has to be caught, so none can be lost.
 *
 * A source may also POST to /hooks/COLLECTION, which makes a run due at once. */
#pragma once

#include "coordinator/background/services.h"
#include "coordinator/http/server.h"

/* Queues the peeks that are due. It may be called as often as one likes. An error only skips a round. */
void arrivals_serve(Services *services);

/* Handles the route /hooks/COLLECTION, whose `context` is the Services. The request must be signed with the
 * collection's `arrival_secret`. */
void arrivals_take_hook(void *context, HttpRequest *request, const GString *body);

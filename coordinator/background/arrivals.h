/* The schedules `on_arrival` and `continuous`, which run a collection when its source has something new. There are two
 * ways to find out.
 *
 * A worker peeks at the source now and then, in a one-off task. A peek returns a change marker, such as a hash of a
 * listing, and a run is due when the marker differs from the last. No event has to be caught, so none can be lost.
 *
 * A continuous collection is looked at many times a second, which must not mean as many writes to the database. So one
 * claim serves for a *watch* of some seconds, whose peeks are compared here. While slots are to spare, each of them may
 * also wait at the source until something happens.
 *
 * A source may also POST to /hooks/COLLECTION, which makes a run due at once. */
#pragma once

#include "coordinator/background/services.h"
#include "coordinator/http/server.h"

typedef struct Arrivals Arrivals;

/* Borrows the store, the fleet, the one-off tasks and the active runs. */
Arrivals *arrivals_new(const Services *services);

/* Gives up the claims that are left. No peek may be in flight, so the one-off tasks are freed first. */
void arrivals_free(Arrivals *arrivals);

/* Sends the peeks that are due. It may be called as often as one likes. An error only skips a round. */
void arrivals_serve(Arrivals *arrivals);

/* Handles the route /hooks/COLLECTION, whose `context` is the Services. The request must be signed with the
 * collection's `arrival_secret`. */
void arrivals_take_hook(void *context, HttpRequest *request, const GString *body);

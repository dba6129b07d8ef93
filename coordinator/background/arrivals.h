/* `schedule: on_arrival`: having workers look at sources, and taking webhooks that say that there is something new.
 *
 * A look is an errand that returns a mark, such as a hash of a listing. No event has to be caught, so none can be lost.
 */
#pragma once

#include "coordinator/methods/methods.h"

/* Sends out the looks that are due. */
void arrivals_serve(Services *services);

/* For the route /hooks/COLLECTION, with Services as its context. */
void arrivals_take_hook(void *services, HttpRequest *request, const GString *body);

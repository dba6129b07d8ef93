/* Keeps each collection's `arrival_url` subscribed at its source, so that the source calls it when something arrives.
 *
 * tidemark.subscription_claim() says what is due: to create a subscription, to renew one, or to cancel one whose
 * collection has changed or gone. A worker's connector does the work, in a one-off task.
 *
 * Cancelling needs the settings with which the subscription was made, and those may be gone by then. So what is stored
 * is the whole request, sealed, in its flat JSON form, with the connector's result as the member `last`. Release 0.1.0
 * stored the same form. */
#pragma once

#include "coordinator/background/services.h"

/* Queues the tasks that are due. It may be called as often as one likes. An error only skips a round. */
void subscriptions_serve(Services *services);

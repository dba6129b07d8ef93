/* Having connectors subscribe a collection's `arrival_url` at its source, renew that, and undo it. */
#pragma once

#include "coordinator/methods/methods.h"

/* Sends out the errands that are due. */
void subscriptions_serve(Services *services);

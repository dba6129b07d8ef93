/* Posting the rows of tidemark.alert to their collections' webhooks, without ever waiting for one.
 *
 * A coordinator does this itself, since an alert matters most when there is no worker left. Each is sent at
 * least once, in order within its collection. */
#pragma once

#include "coordinator/store/store.h"

typedef struct Webhooks Webhooks;

/* Borrows `store`. */
Webhooks *webhooks_new(Store *store);

/* Requests that are under way are dropped, and their alerts come due again. */
void webhooks_free(Webhooks *webhooks);

/* Moves requests on, and about once a second looks for new alerts. */
void webhooks_serve(Webhooks *webhooks);

/* Looks for new alerts now, and says whether there is nothing to send for the moment. */
bool webhooks_are_done(Webhooks *webhooks);

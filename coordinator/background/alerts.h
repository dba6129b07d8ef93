/* Posts the rows of tidemark.alert to their collections' webhooks, or for a success to their `on_success`.
 *
 * The database raises an alert in the transaction that causes it, and keeps it until a webhook has accepted it. So each
 * is sent at least once, and those of one collection are sent in order.
 *
 * A coordinator sends them itself, since an alert matters most when there is no worker left. It never waits for a
 * webhook: the requests go on in libcurl's multi interface, a little with each call of alerts_serve(). */
#pragma once

#include "coordinator/store/store.h"

typedef struct Alerts Alerts;

/* Borrows `store`. */
Alerts *alerts_new(Store *store);

/* Requests that are under way are dropped, and their alerts come due again. */
void alerts_free(Alerts *alerts);

/* Moves the requests on, and stores the outcome of those that have ended. About once a second, looks for new alerts. */
void alerts_serve(Alerts *alerts);

/* Looks for new alerts now, and starts to send them. Returns true if no request is under way even then. */
bool alerts_are_done(Alerts *alerts);

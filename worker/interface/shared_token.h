/* A credential that the whole cluster shares, and that only one process at a time may renew.
 *
 * This is the asking side of `claim` and `store` in coordinator/dispatch/worker_requests.h. Where a source has no
 * coordinator to ask, every turn is its own and nothing is kept. */
#pragma once

#include "worker/interface/connector.h"

typedef struct Grant Grant;

/* `terms` are what it was granted on. With others it is another grant, of which nothing is stored. Borrows `source`. */
Grant *grant_new(const Source *source, const json_t *terms);
void grant_free(Grant *grant);

/* Waits until a valid token is stored, or it is our turn to renew. Returns {token, lifetime_ms, renews}. With
 * `is_refused`, the token that we last had is not valid. */
json_t *grant_claim(Grant *grant, bool is_refused, GError **error);
/* Ends our turn, with a new token or with NULL. */
bool grant_store(Grant *grant, const json_t *token, int64_t lifetime_ms, GError **error);

/* A credential that the whole cluster shares, and that only one process at a time may renew.
 *
 * This is the asking side of `claim` and `store` in coordinator/dispatch/worker_requests.h. Where a source has no
 * coordinator to ask, every turn is its own and nothing is kept. */
#pragma once

#include "worker/interface/connector.h"

typedef struct SharedToken SharedToken;

/* `terms` are what it was granted on. With others it is another grant, of which nothing is stored. Borrows `source`. */
SharedToken *shared_token_new(const ConnectorContext *source, const json_t *terms);
void shared_token_free(SharedToken *grant);

/* Waits until a valid token is stored, or it is our turn to renew. Returns {token, lifetime_ms, renews}. With
 * `is_refused`, the token that we last had is not valid. */
json_t *shared_token_claim(SharedToken *grant, bool is_refused, GError **error);
/* Ends our turn, with a new token or with NULL. */
bool shared_token_store(SharedToken *grant, const json_t *token, int64_t lifetime_ms, GError **error);

/* A connection's `rate`, and the pauses that its server asks for, both kept across the cluster. */
#pragma once

#include "worker/interface/connector.h"

/* Waits for the turn of one request. Fails as rate limited, so that the slot can be freed, if the connection is
 * throttled or, unless it `is_patient`, the wait would be long. `*asked_ms` is the caller's to keep, from 0. */
bool budget_spend(const ConnectorContext *source, bool is_patient, int64_t *asked_ms, GError **error);

/* Pauses the connection, for `wait_ms` or with -1 for a backoff, and always fails: as rate limited, if all is well. */
bool budget_throttle(const ConnectorContext *source, int64_t wait_ms, const char *reason, GError **error);

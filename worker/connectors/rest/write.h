/* Writes rows to a REST API, and removes them, for write-back and for live writes.
 *
 * A row is the body of its request or, with `batch_rows` above 1, an entry of a list. Removes always go one to a
 * request. Each request has an idempotency key, so that an API which honours it can recognise a retry.
 *
 * Every row ends up either taken or refused, and a refused row does not stop the others. An API may report on each row
 * in its response, at `into.results`. If it refuses a list as a whole, the list is halved until the rows at fault stand
 * alone. With four rows, of which C is bad:
 *
 *   A B C D  422      A B  200      C D  422      C  422, so C is refused      D  200
 *
 * A failure that is not about the rows, such as a 401 or a 503, fails the whole write. */
#pragma once

#include "worker/interface/connector.h"

/* The connector's `write` hook. Sends or removes the rows of `delivery`, and sets the `refusal` of each that the API
 * will not take. After a failure, `delivery->is_untouched` says whether it is certain that no row has arrived.
 *
 * Keeps its HTTP client in the context's `state`, so that the next call can use the same connection. */
bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error);

/* The connector's `remove_all` hook, which makes the request `into.remove_all`. Fails as api_call() does. */
bool rest_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error);

/* Writes rows to a REST API, and removes them, for write-back and for live writes.
 *
 * Each row needs one request or a few, as row_steps.h decides. This module sends them in rounds until every row is
 * taken or refused: first the creates, then the updates. With `batch_rows` above 1, the rows that need the same request
 * go in one list. Removals always go one to a request. */
#pragma once

#include "worker/interface/connector.h"

/* The connector's `write` hook. Sends or removes the rows of `delivery`. Each ends up taken, with its id and version,
 * or has its `refusal` set. After a failure, `delivery->is_untouched` says whether it is certain that no row has
 * arrived.
 *
 * Keeps its HTTP client in the context's `state`, so that the next call can use the same connection. */
bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error);

/* The connector's `remove_all` hook, which makes the request `into.remove_all`. Fails as api_call() does, or if the
 * answer is no proof of success. */
bool rest_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error);

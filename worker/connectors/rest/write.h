/* Writes rows to a REST API, and removes them, for write-back and for live writes. This module decides which requests
 * each row needs; row_writer.h names the modules that make them.
 *
 * Most rows need one request: `create` if the row is new and there is such a request, and otherwise `request` or
 * `remove`. The rest is about the ways in which the API may differ from what we know of it:
 *
 *   It has a new row already     because the answer to our create was lost, or because someone else made it. A lookup,
 *                                or an address that we choose, finds the row, and it is updated. With neither, a row
 *                                in doubt is created again only if that is idempotent, and is otherwise refused.
 *   It has another version       because the answer to our update was lost, or because someone else edited the row.
 *                                The row is read. If it has our values, it is taken. Otherwise `on_conflict` decides.
 *   It has lost a known row      `on_gone` decides whether that is created again.
 *
 * A row whose worker is killed twice, with a lookup and versions, goes like this:
 *
 *   attempt 1   GET ?ref=7  []         POST  (killed)
 *   attempt 2   GET ?ref=7  [{id: 42, rev: 1}], which has our values, so the row is taken with that id and version
 *   after an edit
 *   attempt 1   PUT /42?rev=1  (killed)
 *   attempt 2   PUT /42?rev=1  409     GET /42  {rev: 2}, which has our values, so the row is taken with version 2 */
#pragma once

#include "worker/interface/connector.h"

/* The connector's `write` hook. Sends or removes the rows of `delivery`. Each ends up taken, with its id and version,
 * or has its `refusal` set. After a failure, `delivery->is_untouched` says whether it is certain that no row has arrived.
 *
 * Keeps its HTTP client in the context's `state`, so that the next call can use the same connection. */
bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error);

/* The connector's `remove_all` hook, which makes the request `into.remove_all`. Fails as api_call() does, or if the
 * answer is no proof of success. */
bool rest_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error);

/* Plans a run of a REST collection: which listings to read, and from where.
 *
 * Each item of `for_each` is planned from its own checkpoint, and a collection with no `for_each` is one such item. An
 * item with a watermark gets a batch for each time window; see window.h. Any other item gets a single batch, which for
 * a feed begins where the last run ended; see feed.h. The folders of a `tree` are found only as they are read.
 *
 * The spec of each batch is a ListingSpec. The plan's context is {address: a hash of the connection's url}. */
#pragma once

#include "worker/interface/connector.h"

/* The connector's `batches` hook, which fills in `plan`. Fails if --from or --to does not suit the collection, if the
 * items or a feed's first position cannot be fetched, or as window_plan() does. */
bool rest_plan(ConnectorContext *source, Plan *plan, GError **error);

/* Fails with ERROR_STALE_PLAN if the connection has been pointed elsewhere since `batch` was planned. The rows of two
 * APIs would otherwise be mixed when a run is retried. */
bool rest_plan_check_address(const ConnectorContext *source, const Batch *batch, GError **error);

/* Returns a new array with the spec of the listing that a first run would begin with, but as one window. The array is
 * empty if `for_each` has no item. Fails as rest_plan() does. */
json_t *rest_plan_first_listing(const ConnectorContext *source, GError **error);

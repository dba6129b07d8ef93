/* Planning an API's read: a listing for each item of `for_each`, from where each stands, cut into windows. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting RESUME_SETTINGS[];

/* Checks a collection's `for_each`, `resume` and `backfill`. */
bool rest_plan_check(const json_t *collection, json_t *secrets, GError **error);

/* As Strategy.batches. See listing.h for the specs. */
bool rest_plan(ConnectorContext *source, Plan *plan, GError **error);

/* Fails as stale if the connection has been pointed elsewhere since a batch was planned. */
bool rest_plan_check_address(const ConnectorContext *source, const Batch *batch, GError **error);

/* The spec of a first run's first listing, in one window; JSON null if `for_each` has no item. */
json_t *rest_plan_sample(const ConnectorContext *source, GError **error);

/* A replay: a run whose source is the collection's dead letters. It has one batch, in which a row's number is its
 * letter's id, and from staging on it is a run like any other. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"

/* What a replay must know of the rows in a load's staging, to keep in its receipt. */
json_t *replay_describe_source(const TargetSession *load, GError **error);

/* In place of a connector's `batches` and `read`. The latter returns the batch's result. */
bool replay_plan(const TargetSession *load, Plan *plan, GError **error);
json_t *replay_read(const TargetSession *load, GError **error);

/* A replay is a run whose source is the collection's dead letters.
 *
 * It has one batch, which copies the dead letters into staging with one statement. A row's number there is its dead
 * letter's id. From staging on, it is a run like any other. To stage the rows as their source did, it needs that
 * source's stream, so every publish leaves a description of the stream in the receipt. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/core/target_session.h"

/* Returns the description of the session's first stream, for receipt_write(). */
json_t *replay_describe_source(const TargetSession *session, GError **error);

/* Fills in a new plan, in place of a connector's `batches` hook. Fails if no run has landed yet. */
bool replay_plan(const TargetSession *session, Plan *plan, GError **error);

/* Stages the dead letters and fills in the result, in place of a connector's `read` hook. */
bool replay_read(const TargetSession *session, const BatchAttempt *attempt, ReadResult *result, GError **error);

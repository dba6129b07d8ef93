/* The receipt is one row for each collection in the target, and is both a fence and a proof.
 *
 * As a fence, it has a token that only grows. A task whose token is lower is refused. As a proof, it has the staging
 * name of the last publish, which changes in the same transaction as the user's rows. So the receipt alone says whether
 * a run has landed. For example:
 *
 *     a worker with token 7 sends COMMIT, and its coordinator dies before it hears the outcome
 *     another coordinator takes the run over, with token 8, and settles: it raises the receipt's token to 8
 *     if the receipt has the run's staging name, the run has landed; if not, token 7 can no longer make it land
 *
 * The functions that return a receipt fail with ERROR_LEASE_LOST if it has a higher token than the session's. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/core/target_session.h"

/* Raises the token to the session's, after which no earlier task can publish. A publish that is committing just now
 * holds the receipt's row, so this waits for its outcome. */
Receipt *receipt_raise_token(const TargetSession *session, GError **error);

/* In the publishing transaction: checks the token, and keeps any settling waiting until the transaction ends. */
Receipt *receipt_lock(const TargetSession *session, GError **error);

/* Whether the receipt is the one that the publish of that staging name has left. */
bool receipt_is_for(const Receipt *receipt, const char *staging_name);

/* Records that the session's run has landed. `source` is from replay_describe_source(), or NULL to keep the last. */
bool receipt_write(const TargetSession *session, const PublishResult *result, const json_t *source, GError **error);

/* Stores what receipt_lock() then returns as Receipt.outbox. */
bool receipt_write_outbox(const TargetSession *session, const json_t *outbox, GError **error);

/* Keeps every earlier task of the collection `first_name` from publishing. That is the session's table set, or one of
 * its tables. Returns its receipt as {load, counts}, or JSON null if it has none. */
json_t *receipt_fence_relative(const TargetSession *session, const char *first_name, GError **error);

/* Returns the next page of the tables that have landed in the run of a table set, as tidemark.table_set_record() takes
 * them. They are in the order of their first names, from the one after `after`. An empty array ends the list. */
json_t *receipt_list_landed_tables(const TargetSession *session, const char *set_staging_name, const char *after,
                                   GError **error);

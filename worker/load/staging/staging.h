/* Staging is where a run's rows wait until all batches have succeeded: a table in the target for each stream of a plan.
 *
 * Every attempt at every batch copies into it, and tags each row with its batch, its attempt and its number. Nothing is
 * cleaned up when an attempt fails. The publish knows which attempt has won for each batch, and deletes the other rows.
 *
 * The table has the stream's columns or, for JSON rows, those of layout.h. It is logged: an unlogged table would come
 * back empty after a crash, and all batches would have to be read again. Only under a publication for all tables is it
 * unlogged, since it would break the subscribers.
 *
 * Most plans make their own table. Those of small and frequent runs borrow one; see kept_staging.h. */
#pragma once

#include "worker/load/core/target_session.h"

/* The column for a JSON row that is staged whole, or for a typed row's misfits. */
#define STAGING_RECORD "_tidemark_record"
#define STAGING_TAGS "_tidemark_batch, _tidemark_attempt, _tidemark_row"

/* The column for Row.sent_at_ms, which follows the tags if the stream `has_send_times`. */
#define STAGING_SENT_AT "_tidemark_sent_at"

/* Drops the tables of every earlier task of the collection, except those of the staging name `keep`, which may be NULL.
 */
bool staging_drop_older(const TargetSession *session, const char *keep, GError **error);

/* Drops the staging of every collection of an installation that is not among the `active` ones, and counts the tables.
 * `token` is higher than that of any run which has begun so far. */
bool staging_sweep(Db *db, const char *installation, int64_t token, const Names *active, int64_t *dropped,
                   GError **error);

/* Fails with ERROR_STALE_PLAN if the table is gone. */
bool staging_require(const Staging *staging, GError **error);

/* In the publishing transaction, leaves in each staging table only the valid rows of the winning attempts, and sets the
 * counts of each Staging. Fails with ERROR_STALE_PLAN unless every batch has staged as many rows as it reported. */
bool staging_keep_winners(const TargetSession *session, GError **error);

/* Staging: one table in the target for each plan, which every attempt at every batch copies into.
 *
 * It has the source's columns, or for JSON rows those of layout.h, and each row's batch,
 * attempt and number. It is logged: an unlogged table would come back empty after a crash, and all batches would have
 * to be read again. Only under a publication for all tables is it unlogged, since it would break the subscribers. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"

#define STAGING_TAGS "_tidemark_batch, _tidemark_attempt, _tidemark_row"
#define STAGING_RECORD "_tidemark_record"

/* Gives the load a name that has never been used, and makes its table. */
bool staging_create(TargetSession *load, const Plan *plan, GError **error);

/* Drops the tables of every earlier task of the collection, but the load `keep`, which may be NULL. */
bool staging_drop_older(const TargetSession *load, const char *keep, GError **error);

/* Drops the orphaned tables of a whole installation. `terms` are from tidemark.history_sweep_terms(). */
bool staging_sweep(Db *db, const json_t *terms, int *dropped, GError **error);

/* In the publishing transaction: locks the table, removes the rows of losing attempts, and checks what
 * is left against the order's `results`. Removes those of void batches too, and counts both. */
bool staging_verify(const TargetSession *load, int64_t *rows, int64_t *voided, GError **error);

/* Fails as a stale plan if the table is gone. */
bool staging_require(const TargetSession *load, GError **error);

/* Moves the rows that could not be parsed, which are staged as [reason, text], to a scratch table. Sets `*faults` to
 * that, or to NULL if there are none. */
bool staging_take_faults(const TargetSession *load, const char **faults, int64_t *count, GError **error);

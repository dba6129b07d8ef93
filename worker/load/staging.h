/* Staging: one table in the target for each plan, which every attempt at every batch copies into.
 *
 * It has the source's columns, or for JSON rows the one column `record`, and then each row's batch,
 * attempt and number. It is logged: an unlogged table would come back empty after a crash, with the
 * batches' results intact. */
#pragma once

#include "worker/connector.h"
#include "worker/load/load.h"

/* Unquoted, and reserved: no source field may begin with the prefix. */
#define STAGING_PREFIX "_tidemark_"

/* Gives the load a name that has never been used, and makes its table. */
bool staging_create(Load *load, const Plan *plan, GError **error);

/* Drops the tables of every earlier task of the collection, but the load `keep`, which may be NULL. */
bool staging_drop_older(const Load *load, const char *keep, GError **error);

/* Drops the orphaned tables of a whole installation. `terms` are from tidemark.history_sweep_terms(). */
bool staging_sweep(Db *db, const json_t *terms, int *dropped, GError **error);

/* In the publishing transaction: locks the table, removes the rows of losing attempts, and checks what
 * is left against the order's `results`. Removes those of void batches too, and counts both. */
bool staging_verify(const Load *load, int64_t *rows, int64_t *voided, GError **error);

/* Copies in the attempt that the order names. Nothing is visible unless it is committed. */
typedef struct StagingWriter StagingWriter;

StagingWriter *staging_writer_new(const Load *load);
bool staging_writer_add(StagingWriter *writer, const Row *row, GError **error);
bool staging_writer_commit(StagingWriter *writer, GError **error);
void staging_writer_free(StagingWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StagingWriter, staging_writer_free)

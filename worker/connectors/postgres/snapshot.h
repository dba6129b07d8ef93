/* The transaction in which a batch reads, and the proof that it saw the rows that the plan meant.
 *
 * A snapshot covers rows, but not the catalog that says where they are stored. After a TRUNCATE, a rewrite, a REFRESH
 * or a detached partition, an older snapshot gets too few rows and no error, and a mirror would delete the rest.
 * Both functions fail with ERROR_STALE_PLAN where that may have happened. */
#pragma once

#include "worker/connectors/postgres/relation.h"

/* Begins the transaction, in the plan's snapshot if it has one, and locks `from`. All statements that follow see a
 * table as of one moment. */
bool snapshot_join(Db *db, const char *from, const Batch *batch, GError **error);

/* To be called after the last row. It finds the changes that no lock keeps out, such as a renamed schema. */
bool snapshot_confirm(Db *db, const Batch *batch, GError **error);

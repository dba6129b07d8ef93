/* Proving at the source that no row has been committed behind the watermark, so that the unread rows need no listing.
 *
 * Each run leaves in the checkpoint the count and a digest of the rows that the next run will not read, as its own
 * snapshot has them. All of those rows are in the target once the run has landed. If the next run finds the same count
 * and digest, none of its unread rows is new to the target.
 *
 * A plan must say beforehand whether it has that proof, but only the read has the snapshot. So the plan compares the
 * count, which is cheap, and differs after any ordinary delete or update. The read then compares both:
 *
 *   both are equal       the proof holds
 *   the count differs    the table has changed since the plan, so the run plans again, this time with a listing
 *   the digest differs   a row is there that was not before, so the run reads everything
 *
 * This needs a snapshot, so it is for MySQL and SQLite. */
#pragma once

#include "worker/connectors/odbc/catalog.h"
#include "worker/connectors/odbc/clause.h"
#include "worker/interface/connector.h"

/* Sets Plan.may_miss_late_rows, and puts in the context what digest_take() needs. `filter` is this run's, and
 * `next_filter` the one that the next run is expected to have. Either is NULL for every row. */
bool digest_plan(const ConnectorContext *source, Odbc *odbc, const OdbcRelation *relation, const Clause *filter,
                 const Clause *next_filter, Plan *plan, GError **error);

/* What digest_take() has counted on its way. Each is -1 if it has not. */
typedef struct {
    int64_t read;
    int64_t unread;
} Tally;

/* In the read's snapshot, checks the proof that the plan has claimed, and leaves one for the next run. */
bool digest_take(Odbc *odbc, Batch *batch, Tally *tally, GError **error);

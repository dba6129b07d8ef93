/* Proves at the source that no row has been committed behind the watermark, so that a mirror need not list its keys.
 *
 * A transaction that commits later than the lookback leaves rows that no filter will ever read. To find them, a mirror
 * would have to list the key and watermark of every unread row in every run. A digest saves that. It is the sum of a
 * hash of each such row, and it is compared without sending the rows to the target.
 *
 * Each run leaves in the checkpoint the count and the digest of the rows that the *next* run will not read, as its own
 * snapshot has them. All of those rows are in the target once the run has landed. If the next run finds the same count
 * and digest, none of its unread rows is new to the target. For example, with no lookback:
 *
 *   run 1   reads the rows stamped 1 to 9. The next run will read from 9, so it leaves count 8, digest h1 + ... + h8.
 *   run 2   reads 9 to 12, and finds 8 unread rows with that digest: the proof holds. The next run will read from 12,
 *           so it adds the rows 9 to 11, which are its "gain", and leaves count 11, digest h1 + ... + h11.
 *           Then a slow transaction commits a row stamped 5.
 *   run 3   finds 12 unread rows where 11 are expected. It has no proof, so it lists their keys.
 *
 * A plan must say beforehand whether it has the proof, but only the read has the snapshot. So the plan compares the
 * count, which is cheap, and differs after any ordinary delete or update. If that is equal, the plan "claims" the
 * proof, and the read then compares both:
 *
 *   both are equal       the proof holds
 *   the count differs    the table has changed since the plan, so the run plans again, this time with a listing
 *   the digest differs   a row is there that was not before, so the run reads everything
 *
 * This needs a snapshot. digest_sums.h works out the sums, in the SQL of MySQL or of SQLite. */
#pragma once

#include "worker/connectors/odbc/clause.h"
#include "worker/connectors/odbc/planner.h"

/* What the planner tells the batch about the digest that it is to take. It owns its members, except for the claim's. */
typedef struct {
    char *from;          /* SQL for the table */
    char *hash_sql;      /* from digest_sums_build_hash_sql() */
    size_t column_count; /* how many columns are hashed */
    Clause *next_filter; /* the filter that the next run is expected to have */
    char *next_scope;    /* UnreadDigest.scope for that filter */
    bool has_claim;      /* the plan counts on the unread rows being as `claim` says */
    UnreadDigest claim;  /* the last run's digest */
} DigestPlan;

void digest_plan_free(DigestPlan *digest);

/* Returns a new object for the plan's context. */
json_t *digest_plan_to_json(const DigestPlan *digest);

/* Returns a struct that the caller frees, and that must not outlast `json`. */
DigestPlan *digest_plan_from_json(const json_t *json);

/* Decides whether the run takes a digest and claims the proof, and sets ReadTraits.may_miss_late_rows accordingly. Sets
 * `*digest` to a plan that the caller frees, or to NULL if there is to be none. `filter` is this run's, and
 * `next_filter` the one that the next run is expected to have. Either is NULL if it reads every row. Fails only if the
 * database does. */
bool digest_prepare(const OdbcPlanner *planner, const Clause *filter, const Clause *next_filter, DigestPlan **digest,
                    GError **error);

/* What digest_take() has counted on its way, which saves the batch from counting again. */
typedef struct {
    bool has_read_count;
    int64_t read_count; /* the rows that pass the run's filter */
    bool has_unread_count;
    int64_t unread_count; /* the rows that do not */
} DigestCounts;

/* In the batch's snapshot, checks the proof that the plan has claimed, and puts a digest for the next run into the
 * batch's accumulator. Does nothing if `digest` is NULL. `filter` is the run's, or NULL. Fails with ERROR_STALE_PLAN if
 * the claimed count is wrong, and with ERROR_EXPIRED if the claimed digest is. */
bool digest_take(Odbc *odbc, const DigestPlan *digest, const Clause *filter, Batch *batch, DigestCounts *counts,
                 GError **error);

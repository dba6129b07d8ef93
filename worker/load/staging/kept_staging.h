/* Keeps a staging table from one run to the next, for runs that are small and come several times a second.
 *
 * Making and dropping a table writes about a hundred rows of the catalog. So such a collection has one table for good,
 * with its list of unread rows, and tidemark_load.kept_staging lends that to one plan at a time:
 *
 *   - A plan borrows the table, which is made anew if the plan wants other columns. If an earlier plan still has it,
 *     this one makes an ordinary staging table.
 *   - The publishing transaction deletes the rows and ends the loan. Now and then it truncates the table.
 *   - A loan that outlives its plan ends when that plan's ordinary staging would be dropped, and the table is dropped
 *     too. So is one that no plan has borrowed for an hour, and one whose collection a sweep finds idle or gone.
 *
 * A stale task can thus take no row away. Nor does it begin to copy once its loan has ended. Should it be frozen just
 * before a COPY, its rows either count as a losing attempt's, or make the rows of a batch or of the list too many. The
 * run is then planned again, with ordinary staging.
 *
 * The functions of the same names in migrations/target/functions/kept_staging.sql do the work. */
#pragma once

#include "worker/load/core/target_session.h"

/* For CREATE TABLE. Autovacuum would copy values of a kept table's rows into the catalog, and hold up its publish. */
#define STAGING_KEPT_OPTIONS "WITH (autovacuum_enabled = false)"

/* Returns the name of the table that the session's plan is to borrow, or NULL if it is to make its own. Newly
 * allocated. */
char *kept_staging_choose(const TargetSession *session);

/* Whether the plan has borrowed its table, and `row_count` rows are so few that they can be applied with no statistics,
 * which would be written to the catalog. */
bool kept_staging_has_few_rows(const TargetSession *session, int64_t row_count);

/* Tries to borrow the table Plan.kept_staging. `script` has the statements that make it and its list. */
bool kept_staging_borrow(const TargetSession *session, const char *script, bool *is_borrowed, GError **error);

/* Sets `*is_lent` if the table exists, and the session's plan still has it on loan. */
bool kept_staging_check_loan(const TargetSession *session, bool *is_lent, GError **error);

/* At the end of the publishing transaction, empties the table and ends the loan. Does nothing if the plan has none. */
bool kept_staging_return(const TargetSession *session, GError **error);

/* Drops the tables that tasks before `fence` have not returned, except those of the staging name `keep`, which may be
 * NULL. Also drops those that have not been lent for `unused_ms`. Adds their number to `*dropped`. */
bool kept_staging_drop_older(Db *db, const Fence *fence, const char *keep, int64_t unused_ms, int64_t *dropped,
                             GError **error);

#include "worker/load/staging/kept_staging.h"

#include "worker/load/staging/kept_staging.sql.h"

/* Each table that a transaction drops takes a few places in the server's lock table. */
enum { TABLES_PER_DROP = 50 };

enum { FEW_ROWS = 1000 };

/* Whether the run is likely to have few rows, and to be followed soon by another like it. */
static bool is_one_of_many(const RunContext *run)
{
    if (run->range || run->verification || run_is_complete_read(run))
        return false;

    /* Such a list is as long as the source's table. */
    if (run->plan->unread_detail == UNREAD_LISTED || run->plan->unread_detail == UNREAD_HASHED)
        return false;
    return run->is_continuous || run->plan->traits.lists_deleted_rows;
}

char *kept_staging_choose(const TargetSession *session)
{
    const RunContext *run = session->run;
    if (session->is_preview || collection_writes_back(run->collection) || !is_one_of_many(run))
        return NULL;

    /* Staging for JSON rows gets its columns from the rows. */
    if (run->plan->streams->len > 1 || plan_stream(run->plan)->format == ROWS_JSON)
        return NULL;

    /* The session's fence is that of the set, for a table in one. */
    Fence own = fence_for(session->installation, session->first_name, 0);
    return g_strdup_printf("kept_%s_%s", session->fence.scope, own.scope);
}

bool kept_staging_has_few_rows(const TargetSession *session, int64_t row_count)
{
    return session->run->plan->kept_staging && row_count <= FEW_ROWS;
}

bool kept_staging_borrow(const TargetSession *session, const char *script, bool *is_borrowed, GError **error)
{
    const Fence *fence = &session->fence;
    const RunContext *run = session->run;
    const DbArg *args =
        DB_ARGS(fence->scope, fence->token, fence->task, run->plan->kept_staging, run->staging_name, script);
    return db_get_flag(session->db, SQL_BORROW, args, is_borrowed, error);
}

bool kept_staging_check_loan(const TargetSession *session, bool *is_lent, GError **error)
{
    const RunContext *run = session->run;
    const DbArg *args = DB_ARGS(session->fence.scope, run->plan->kept_staging, run->staging_name);
    return db_get_flag(session->db, SQL_IS_LENT, args, is_lent, error);
}

bool kept_staging_return(const TargetSession *session, GError **error)
{
    const char *name = session->run->plan->kept_staging;
    if (!name)
        return true;

    const DbArg *args = DB_ARGS(session->fence.scope, name);
    return db_exec(session->db, "SELECT tidemark_load.kept_staging_return($1, $2, false)", args, error);
}

bool kept_staging_drop_older(Db *db, const Fence *fence, const char *keep, int64_t unused_ms, int64_t *dropped,
                             GError **error)
{
    const DbArg *args = DB_ARGS(fence->scope, fence->token, fence->task, keep, unused_ms, TABLES_PER_DROP);
    int64_t count;
    do {
        if (!db_get_integer(db, "SELECT tidemark_load.kept_staging_drop_older($1, $2, $3, $4, $5, $6)", args, &count,
                            error))
            return fail_while(error, "dropping old staging tables");
        *dropped += count;
    } while (count == TABLES_PER_DROP);
    return true;
}

#include "worker/load/core/receipt.h"

#include "worker/load/core/receipt.sql.h"

/* Runs a statement that returns the receipt, unless that has a higher token. */
static Receipt *pass_fence(const TargetSession *session, const char *sql, GError **error)
{
    json_auto_t *row =
        db_get_json(session->db, sql, DB_ARGS(session->installation, session->first_name, session->fence.token), error);
    if (!row)
        return NULL;

    if (json_is_null(row)) {
        error_set(error, ERROR_LEASE_LOST, "the receipt in the target has a newer token than this run's");
        return NULL;
    }
    return receipt_from_json(row, error);
}

Receipt *receipt_raise_token(const TargetSession *session, GError **error)
{
    return pass_fence(session, SQL_RAISE_TOKEN, error);
}

Receipt *receipt_lock(const TargetSession *session, GError **error)
{
    return pass_fence(session, SQL_LOCK_RECEIPT, error);
}

bool receipt_is_for(const Receipt *receipt, const char *staging_name)
{
    return g_strcmp0(receipt->staging_name, staging_name) == 0;
}

bool receipt_write(const TargetSession *session, const PublishResult *result, const json_t *source, GError **error)
{
    const RunContext *run = session->run;
    json_auto_t *counts = publish_result_to_json(result);

    const char *set_staging_name = NULL;
    json_auto_t *landing = NULL;
    if (session->set) {
        set_staging_name = session->set->run->staging_name;
        json_int_t rows_read = read_outcome_count_rows(session->outcome);
        landing = json_pack("{sO sI}", "checkpoint", session->checkpoint, "rows_read", rows_read);
    }

    const DbArg *args = DB_ARGS(session->installation, session->first_name, run->staging_name, run->id, counts, source,
                                set_staging_name, landing);
    return db_exec(session->db, SQL_WRITE_RECEIPT, args, error);
}

json_t *receipt_fence_relative(const TargetSession *session, const char *first_name, GError **error)
{
    Fence fence = fence_for(session->installation, first_name, session->fence.token);
    if (!fence_end_older_sessions(&fence, "load", session->db, error))
        return NULL;
    return db_get_json(session->db, SQL_FENCE_RELATIVE, DB_ARGS(session->installation, first_name, fence.token), error);
}

json_t *receipt_list_landed_tables(const TargetSession *session, const char *set_staging_name, const char *after,
                                   GError **error)
{
    return db_get_json(session->db, SQL_LIST_LANDED_TABLES, DB_ARGS(session->installation, set_staging_name, after),
                       error);
}

bool receipt_write_outbox(const TargetSession *session, const json_t *outbox, GError **error)
{
    return db_exec(session->db, SQL_PREPARE_RECEIPT, DB_ARGS(session->installation, session->first_name, outbox),
                   error);
}

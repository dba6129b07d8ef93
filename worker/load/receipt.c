#include "worker/load/receipt.h"

#include "worker/load/receipt.sql.h"

bool receipt_add_intact(const Load *load, json_t *receipt, GError **error)
{
    json_auto_t *left_rows =
        db_get_json(load->db, SQL_LEFT_ROWS, DB_ARGS(load->installation, load->collection, load->table), error);
    int64_t has_rows = 0;
    if (!left_rows || (json_is_true(left_rows) && !load_run(load, &has_rows, error, SQL_HAS_ROWS)))
        return false;
    json_object_set_new(receipt, "intact", json_boolean(json_is_false(left_rows) || has_rows));
    return true;
}

static json_t *pass_fence(const Load *load, const char *sql, GError **error)
{
    json_auto_t *receipt =
        db_get_json(load->db, sql, DB_ARGS(load->installation, load->collection, load->fence.token), error);
    if (json_is_null(receipt))
        error_set(error, ERROR_LEASE_LOST, "the receipt in the target has a newer token than this run's");
    else
        return g_steal_pointer(&receipt);
    return NULL;
}

json_t *receipt_settle(const Load *load, GError **error)
{
    bool has_schema;
    if (!db_get_flag(load->db, SQL_HAS_SCHEMA, NULL, &has_schema, error) ||
        (!has_schema && !db_exec(load->db, SQL_CREATE_SCHEMA, NULL, error))) {
        error_add_context(error, "creating schema tidemark_load in the target");
        return NULL;
    }
    /* A publish that is committing just now holds the receipt's row, so we wait for its outcome. */
    if (!fence_end_older_sessions(&load->fence, "load", load->db, error))
        return NULL;
    json_auto_t *receipt = pass_fence(load, SQL_RAISE_TOKEN, error);
    return receipt && receipt_add_intact(load, receipt, error) ? g_steal_pointer(&receipt) : NULL;
}

json_t *receipt_lock(const Load *load, GError **error)
{
    return pass_fence(load, SQL_LOCK_RECEIPT, error);
}

bool receipt_write(const Load *load, const json_t *counts, GError **error)
{
    return db_exec(load->db, SQL_WRITE_RECEIPT,
                   DB_ARGS(load->installation, load->collection, load->name, json_int(load->order, "run"), counts),
                   error);
}

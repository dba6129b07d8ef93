#include "worker/connectors/postgres/snapshot.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/snapshot.sql.h"

static bool begin(Db *db, const json_t *context, GError **error)
{
    const json_t *snapshot = json_get(context, "snapshot");
    if (snapshot) {
        g_autofree char *id = sql_quote_literal(json_text(snapshot, "id"));
        g_autofree char *sql = sql_template(SQL_IMPORT_SNAPSHOT, "id", id);
        return db_script(db, sql, error);
    }
    if (json_get(context, "storage") && !json_flag(context, "row_security"))
        return db_script(db, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", error);

    /* A view, a query or a policy may rest on tables that we do not check. These are read by one statement, which
     * takes its snapshot once all its tables are locked. */
    return db_script(db, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", error);
}

static bool lock_same_columns(Db *db, const char *from, const json_t *context, GError **error)
{
    g_autoptr(PGresult) locked = relation_lock(db, from, json_get(context, "columns"), error);
    if (!locked)
        return false;

    g_autofree char *shape = relation_hash_shape(locked, json_get(context, "columns"));
    if (!json_text_is(context, "shape", shape))
        return fail(error, ERROR_STALE_PLAN, "its columns have changed");

    const json_t *planned = json_get(json_get(context, "storage"), "column_numbers");
    json_auto_t *found = relation_number_columns(locked);
    if (planned && !json_equal(planned, found))
        return fail(error, ERROR_STALE_PLAN, "its columns have been replaced");
    return true;
}

/* Only if the holder outlasted our wait for the lock can no TRUNCATE have come between. */
static bool check_holder(Db *db, const json_t *context, GError **error)
{
    const char *holder = json_text(json_get(context, "snapshot"), "holder");
    if (!holder)
        return true;

    bool is_held;
    if (!db_get_flag(db, SQL_IS_HELD, DB_ARGS(holder), &is_held, error))
        return false;
    if (!is_held)
        return fail(error, ERROR_STALE_PLAN, "its holder is gone");
    return true;
}

/* The plan's filter is sound only for the history that the plan has checked. */
static bool check_server(Db *db, const json_t *context, GError **error)
{
    const json_t *life = json_get(context, "life");
    if (!life)
        return true;

    bool is_same;
    if (!server_is_in_life(db, life, &is_same, error))
        return false;
    if (!is_same)
        return fail(error, ERROR_STALE_PLAN, "its server has restarted, or is not the one that was planned for");
    return true;
}

static bool check_storage(Db *db, const json_t *context, GError **error)
{
    const json_t *storage = json_get(context, "storage");
    if (!storage)
        return true;

    bool is_same;
    if (!db_get_flag(db, SQL_IS_SAME_STORAGE,
                     DB_ARGS(json_text(context, "table"), json_int(storage, "id"), json_get(storage, "partitions")),
                     &is_same, error))
        return false;
    if (!is_same)
        return fail(error, ERROR_STALE_PLAN, "it was emptied, rewritten or replaced, or its partitions have changed");
    return true;
}

/* A materialized view may have been refreshed since the plan found no NULL in its key. */
static bool check_key(Db *db, const char *from, const Batch *batch, GError **error)
{
    const json_t *key = json_get(batch->context, "nullable_key");
    if (!key)
        return true;

    bool has_null;
    if (!relation_find_null(db, from, key, json_text(batch->spec, "where"), &has_null, error))
        return false;
    if (has_null)
        return fail(error, ERROR_STALE_PLAN, "its key now holds a NULL");
    return true;
}

/* Without this, a partition that is attached in mid-run would show its old rows to the later batches alone. */
static bool check_no_partition_came(Db *db, const json_t *context, GError **error)
{
    bool has_own_snapshot = !json_get(context, "snapshot") && !json_get(context, "storage");
    if (has_own_snapshot || !json_flag(context, "may_gain_partitions"))
        return true;

    bool has_come;
    if (!db_get_flag(db, SQL_HAS_READ_NEW_PARTITION, NULL, &has_come, error))
        return false;
    if (has_come)
        return fail(error, ERROR_STALE_PLAN, "a partition was attached during the read");
    return true;
}

bool snapshot_join(Db *db, const char *from, const Batch *batch, GError **error)
{
    if (!begin(db, batch->context, error))
        return false;
    if (json_flag(batch->context, "row_security") && !db_script(db, "SET LOCAL row_security = on", error))
        return false;
    if (!lock_same_columns(db, from, batch->context, error))
        return false;

    if (!check_server(db, batch->context, error))
        return false;
    if (!check_holder(db, batch->context, error))
        return false;
    if (!check_storage(db, batch->context, error))
        return false;
    return check_key(db, from, batch, error);
}

bool snapshot_confirm(Db *db, const Batch *batch, GError **error)
{
    if (!check_storage(db, batch->context, error))
        return false;
    return check_no_partition_came(db, batch->context, error);
}

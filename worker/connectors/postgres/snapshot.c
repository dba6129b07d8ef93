#include "worker/connectors/postgres/snapshot.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/relation.h"
#include "worker/connectors/postgres/snapshot.sql.h"

/* Begins a batch's transaction: in the plan's snapshot if there is one, and otherwise with a snapshot of its own. */
static bool begin_transaction(Db *db, const PostgresContext *context, GError **error)
{
    if (context->snapshot_id) {
        g_autofree char *id = sql_quote_literal(context->snapshot_id);
        g_autofree char *sql = sql_template(SQL_IMPORT_SNAPSHOT, "id", id);
        return db_script(db, sql, error);
    }

    /* A table's batch may run a second statement, about its unread rows, which must see the same moment. */
    if (context->is_table && !context->has_row_security)
        return db_script(db, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", error);

    /* A view, a query or a policy may rest on tables that we do not check. These are read by one statement, which
     * takes its snapshot once all its tables are locked. */
    return db_script(db, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", error);
}

/* Locks the relation `from`, and fails unless its columns are the ones that were planned. */
static bool lock_and_check_columns(Db *db, const PostgresContext *context, const char *from, GError **error)
{
    g_autoptr(PGresult) locked = relation_lock(db, from, context->columns, error);
    if (!locked)
        return false;

    g_autofree char *shape = relation_hash_shape(locked, context->columns);
    if (g_strcmp0(shape, context->shape) != 0)
        return fail(error, ERROR_STALE_PLAN, "its columns have changed");

    /* A plan that release 0.1.0 has stored has no numbers. */
    if (!context->column_numbers)
        return true;

    /* Another column may have taken over a name, with the same type. It has another number, and may be excluded. */
    json_auto_t *column_numbers = relation_number_columns(locked);
    if (!json_equal(column_numbers, context->column_numbers))
        return fail(error, ERROR_STALE_PLAN, "its columns have been replaced");
    return true;
}

/* Fails if the server has restarted or is another one. The plan's filter is sound only for the history that the planner
 * has checked. */
static bool check_server(Db *db, const PostgresContext *context, GError **error)
{
    if (!context->life.started)
        return true;

    bool is_in_life;
    if (!server_is_in_life(db, context->life, &is_in_life, error))
        return false;
    if (!is_in_life)
        return fail(error, ERROR_STALE_PLAN, "its server has restarted, or is not the one that was planned for");
    return true;
}

/* Fails if the transaction that holds the plan's snapshot has ended. The holder has the table locked too, so only if it
 * has outlasted our own wait for the lock can no TRUNCATE have come between. */
static bool check_holder(Db *db, const PostgresContext *context, GError **error)
{
    if (!context->snapshot_holder)
        return true;

    bool is_held;
    if (!db_get_flag(db, SQL_IS_HELD, DB_ARGS(context->snapshot_holder), &is_held, error))
        return false;
    if (!is_held)
        return fail(error, ERROR_STALE_PLAN, "the session that held its snapshot has ended");
    return true;
}

/* Fails unless a table's name still means the planned table, with the planned partitions, in the files that the
 * snapshot knows. */
static bool check_storage(Db *db, const PostgresContext *context, GError **error)
{
    if (!context->is_table)
        return true;

    const TableStorage *planned = &context->storage;
    bool is_same;
    if (!db_get_flag(db, SQL_IS_SAME_STORAGE, DB_ARGS(context->table, planned->id, planned->partitions), &is_same,
                     error))
        return false;
    if (!is_same)
        return fail(error, ERROR_STALE_PLAN, "it was emptied, rewritten or replaced, or its partitions have changed");
    return true;
}

/* Fails if the key of a materialized view has a NULL among the rows that meet `where`. The planner found none, but the
 * view may have been refreshed since. */
static bool check_key_has_no_null(Db *db, const PostgresContext *context, const char *from, const char *where,
                                  GError **error)
{
    if (!context->nullable_key)
        return true;

    bool has_null;
    if (!relation_find_null(db, from, context->nullable_key, where, &has_null, error))
        return false;
    if (has_null)
        return fail(error, ERROR_STALE_PLAN, "its key now holds a NULL");
    return true;
}

/* Fails if the batch has read a partition that was attached after its snapshot was taken. Such a partition would show
 * its old rows to the later batches alone. */
static bool check_no_new_partition(Db *db, const PostgresContext *context, GError **error)
{
    if (!context->may_gain_partitions)
        return true;

    /* A lone batch of a view or a query is one statement, which sees all of a partition or none. */
    if (!context->snapshot_id && !context->is_table)
        return true;

    bool has_read_new_partition;
    if (!db_get_flag(db, SQL_HAS_READ_NEW_PARTITION, NULL, &has_read_new_partition, error))
        return false;
    if (has_read_new_partition)
        return fail(error, ERROR_STALE_PLAN, "a partition was attached during the read");
    return true;
}

bool snapshot_join(Db *db, SetSession *set, const PostgresContext *context, const char *from, const char *where,
                   GError **error)
{
    bool has_begun = set ? set_session_next_table(set, error) : begin_transaction(db, context, error);
    if (!has_begun)
        return false;
    if (context->has_row_security) {
        if (!db_script(db, "SET LOCAL row_security = on", error))
            return false;
    }

    /* The lock comes first, so that what the checks find stays true. */
    if (!lock_and_check_columns(db, context, from, error))
        return false;

    if (!check_server(db, context, error))
        return false;
    if (!check_holder(db, context, error))
        return false;
    if (!check_storage(db, context, error))
        return false;
    return check_key_has_no_null(db, context, from, where, error);
}

bool snapshot_confirm(Db *db, const PostgresContext *context, GError **error)
{
    if (!check_storage(db, context, error))
        return false;
    return check_no_new_partition(db, context, error);
}

#include "worker/connectors/odbc/snapshot.h"

#include "common/base/clock.h"
#include "common/base/error.h"

bool odbc_snapshot_is_supported(const Odbc *odbc)
{
    return odbc_dialect(odbc) != DIALECT_OTHER;
}

static bool begin_in_mysql(Odbc *odbc, SnapshotMoment moment, int64_t max_idle_ms, GError **error)
{
    if (!odbc_run(odbc, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", NULL, error))
        return false;

    /* odbc_snapshot_check() looks for this variable, to learn whether the session is still the same. */
    int64_t max_idle_s = max_idle_ms / SECOND_MS + 1;
    g_autofree char *set = g_strdup_printf("SET @tidemark_snapshot = 1, wait_timeout = %" G_GINT64_FORMAT, max_idle_s);
    if (!odbc_run(odbc, set, NULL, error))
        return false;

    if (moment == SNAPSHOT_AT_ONCE)
        return odbc_run(odbc, "START TRANSACTION WITH CONSISTENT SNAPSHOT", NULL, error);
    return odbc_run(odbc, "START TRANSACTION", NULL, error);
}

static bool begin_in_sqlite(Odbc *odbc, SnapshotMoment moment, GError **error)
{
    /* The transaction is begun by SQL and not by odbc_begin(), because the driver holds whole results in memory in a
     * transaction that it knows of. */
    if (!odbc_run(odbc, "BEGIN", NULL, error))
        return false;
    if (moment == SNAPSHOT_AT_FIRST_READ)
        return true;

    json_auto_t *first_read = odbc_query(odbc, "SELECT count(*) FROM sqlite_master", NULL, error);
    return first_read != NULL;
}

/* PostgreSQL takes its snapshot at the first SELECT, before that locks anything, so there is no moment to choose. */
static bool begin_in_postgresql(Odbc *odbc, int64_t max_idle_ms, GError **error)
{
    if (!odbc_run(odbc, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, error))
        return false;

    g_autofree char *first_read = g_strdup_printf(
        "SELECT set_config('idle_in_transaction_session_timeout', '%d', true)", (int)MIN(max_idle_ms, INT32_MAX));
    return odbc_run(odbc, first_read, NULL, error);
}

bool odbc_snapshot_begin(Odbc *odbc, SnapshotMoment moment, int64_t max_idle_ms, GError **error)
{
    switch (odbc_dialect(odbc)) {
    case DIALECT_MYSQL:
        return begin_in_mysql(odbc, moment, max_idle_ms, error);
    case DIALECT_POSTGRESQL:
        return begin_in_postgresql(odbc, max_idle_ms, error);
    default:
        return begin_in_sqlite(odbc, moment, error);
    }
}

bool odbc_snapshot_check(Odbc *odbc, GError **error)
{
    if (odbc_dialect(odbc) != DIALECT_MYSQL)
        return true;

    /* A MySQL driver that is told to reconnect does so silently, and its new session lacks our variable. */
    g_autofree char *variable = NULL;
    if (!odbc_query_value(odbc, "SELECT @tidemark_snapshot", NULL, &variable, error))
        return false;
    if (!variable)
        return fail(error, ERROR_TRANSIENT, "the connection was lost during the read, and its snapshot with it");
    return true;
}

bool odbc_snapshot_end(Odbc *odbc, GError **error)
{
    if (!odbc_snapshot_check(odbc, error))
        return false;
    return odbc_run(odbc, "COMMIT", NULL, error);
}

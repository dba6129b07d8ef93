#include "common/db/db_transport.h"

#include <poll.h>

#include "common/base/clock.h"
#include "common/db/db_error.h"
#include "common/db/sql.h"
#include "common/db/sqlstate.h"

bool db_transport_is_lost(const DbTransport *transport)
{
    return transport->is_unfit || PQstatus(transport->connection) != CONNECTION_OK;
}

/* Sets the error for a result that is a failure. */
static void set_error_from_result(DbTransport *transport, const PGresult *result, GError **error)
{
    /* Every error from the server has a SQLSTATE. One without it is libpq's own, such as a broken connection. */
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate) {
        db_error_from_connection(transport->connection, error);
        return;
    }

    /* The server may have become a standby in a failover. Only a new connection can find the new primary. */
    if (strcmp(sqlstate, SQLSTATE_READ_ONLY_SQL_TRANSACTION) == 0)
        transport->is_unfit = true;

    db_error_from_result(result, error);

    const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    if (transport->described_sql && position) {
        g_autofree char *name = sql_name_at(transport->described_sql, g_ascii_strtoll(position, NULL, 10));
        error_set_object_name(error, name);
    }
}

/* Waits until PQgetResult() can be called without blocking, because a result has come or the connection has broken.
 * Returns false if the deadline comes first, and the transport is then lost. TCP keepalives cannot replace this,
 * because the kernel of a frozen server still answers them. */
static bool await_result(DbTransport *transport, int64_t deadline_ms)
{
    PGconn *connection = transport->connection;
    for (;;) {
        /* On a non-blocking connection, a part of the query may still be in libpq's buffer. */
        bool has_unsent = PQflush(connection) > 0;
        if (!has_unsent && !PQisBusy(connection))
            return true;

        struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
        if (has_unsent)
            socket.events |= POLLOUT;

        int64_t left_ms = deadline_ms - clock_now_ms();
        if (poll(&socket, 1, (int)MAX(left_ms, 0)) == 0) {
            transport->is_unfit = true;
            return false;
        }

        /* If the connection has broken, PQgetResult() will report that. */
        if (!PQconsumeInput(connection))
            return true;
    }
}

static bool is_failure(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_FATAL_ERROR;
}

PGresult *db_transport_collect(DbTransport *transport, bool was_sent, GError **error)
{
    if (!was_sent) {
        db_error_from_connection(transport->connection, error);
        return NULL;
    }

    /* libpq takes no new query until every result has been fetched, so the loop goes on even after a failure. */
    int64_t deadline_ms = clock_now_ms() + transport->timeout_ms;
    g_autoptr(PGresult) outcome = NULL;
    for (;;) {
        if (transport->timeout_ms != 0 && !await_result(transport, deadline_ms)) {
            error_set(error, ERROR_TRANSIENT, "PostgreSQL did not answer within %d ms", transport->timeout_ms);
            return NULL;
        }

        g_autoptr(PGresult) result = PQgetResult(transport->connection);
        if (!result)
            break;
        if (db_result_starts_copy(result))
            return g_steal_pointer(&result);

        /* Each result replaces the one before it, but nothing replaces a failure. */
        if (!outcome || !is_failure(outcome)) {
            PQclear(outcome);
            outcome = g_steal_pointer(&result);
        }
    }

    if (!outcome) {
        db_error_from_connection(transport->connection, error);
        return NULL;
    }
    if (is_failure(outcome)) {
        set_error_from_result(transport, outcome, error);
        return NULL;
    }
    return g_steal_pointer(&outcome);
}

PGresult *db_transport_exchange(DbTransport *transport, const char *sql, GError **error)
{
    bool was_sent = PQsendQuery(transport->connection, sql);
    return db_transport_collect(transport, was_sent, error);
}

PGresult *db_transport_exchange_or_give_up(DbTransport *transport, const char *sql, int wait_ms, GError **error)
{
    if (transport->timeout_ms != 0)
        return db_transport_exchange(transport, sql, error);

    /* The wait is random, because tasks that wait for each other must not all give up at the same moment. */
    int64_t deadline_ms = clock_now_ms() + g_random_int_range(wait_ms, wait_ms * 3 / 2);

    bool was_sent = PQsendQuery(transport->connection, sql);
    if (was_sent && !await_result(transport, deadline_ms)) {
        error_set(error, ERROR_BUSY,
                  "the server did not answer in time. If it is behind a pooler, the pool has no free connection. "
                  "Raise its size, which must be at least 2 if a source and a target share it");
        return NULL;
    }
    return db_transport_collect(transport, was_sent, error);
}

/* Sends SQL over one libpq connection, and waits for the answer no longer than a deadline.
 *
 * This is the lowest layer of common/db/db.h. It sends exactly what it is given, and knows nothing of pinned settings
 * or of transactions. Only db.c and db_pooler.c use it. The caller frees each result. */
#pragma once

#include <libpq-fe.h>

#include "common/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

typedef struct {
    PGconn *connection;

    /* How long a statement may take. With 0 there is no limit here, and libpq blocks. */
    int timeout_ms;

    /* The connection is still open, but must not be used again: it timed out, or its server has become read-only. */
    bool is_unfit;

    /* The statement that db_describe() is having parsed, so that an error's position can be turned into a name. NULL
     * at any other time. */
    const char *described_sql;
} DbTransport;

/* Whether the connection is broken or unfit, so that the only thing left to do is to close it. */
bool db_transport_is_lost(const DbTransport *transport);

/* Waits for all the results of what one of libpq's PQsend functions has just sent, and returns the last. `was_sent` is
 * what that function returned. If a COPY begins, returns at once with the result that says so.
 *
 * Fails with the first error among the results. Fails with ERROR_TRANSIENT if `timeout_ms` passes, and the transport
 * is then lost. */
PGresult *db_transport_collect(DbTransport *transport, bool was_sent, GError **error);

/* Sends one or more statements that have no parameters, and collects their results as db_transport_collect() does. */
PGresult *db_transport_exchange(DbTransport *transport, const char *sql, GError **error);

/* Works as db_transport_exchange() does, for SQL that takes no time to run. A late answer then means that a pooler has
 * no server session to spare. If there is none after `wait_ms` or a little longer, fails with ERROR_BUSY, and the
 * transport is lost. A transport that has a `timeout_ms` goes by that instead. */
PGresult *db_transport_exchange_or_give_up(DbTransport *transport, const char *sql, int wait_ms, GError **error);

/* Whether a result says that a COPY has begun, in either direction. */
static inline bool db_result_starts_copy(const PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COPY_IN || status == PGRES_COPY_OUT;
}

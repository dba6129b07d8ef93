#include "common/db/db_pooler.h"

#include "common/db/db_pooler.sql.h"
#include "common/db/sqlstate.h"

/* The columns of SQL_READ_DEFAULTS. */
enum { COLUMN_SYNCHRONOUS_COMMIT, COLUMN_MAY_WRITE };

bool db_pooler_read_defaults(DbPooler *pooler, DbServer *server, GError **error)
{
    /* There is no preamble yet, and another client may have left a short timeout in the server session. */
    g_autofree char *sql = g_strconcat("SET LOCAL statement_timeout = 0;", SQL_READ_DEFAULTS, NULL);
    g_autoptr(PGresult) defaults =
        db_transport_exchange_or_give_up(pooler->transport, sql, DB_POOLER_SHORT_WAIT_MS, error);
    if (!defaults)
        return false;

    const char *synchronous_commit = PQgetvalue(defaults, 0, COLUMN_SYNCHRONOUS_COMMIT);
    g_strlcpy(server->synchronous_commit, synchronous_commit, sizeof server->synchronous_commit);

    bool role_may_write = *PQgetvalue(defaults, 0, COLUMN_MAY_WRITE) == 't';
    server->must_be_writable = pooler->writes && role_may_write;

    const char *url_options = PQoptions(pooler->transport->connection);
    server->url_sets_search_path = url_options && strstr(url_options, "search_path");
    return true;
}

/* Returns how long to wait for a server session. The wait is short if it could be for a session that we hold ourselves.
 * A reader must always allow for that, because the session that holds its snapshot may be what keeps it out. */
static int choose_wait_ms(const DbPooler *pooler)
{
    if (!pooler->writes || pooler->may_wait_for_self)
        return DB_POOLER_SHORT_WAIT_MS;
    return DB_POOLER_LONG_WAIT_MS;
}

/* Takes a server session, by sending the preamble and then `begin`, which ends with a BEGIN statement. */
static bool begin_transaction(DbPooler *pooler, const char *begin, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);

    /* A pooler takes a server session back only between queries. So a session that was reserved stays ours if its
     * empty transaction ends in the same query that begins the real one. */
    if (pooler->is_reserved)
        g_string_append(sql, "ROLLBACK;");
    pooler->is_reserved = false;

    g_string_append(sql, pooler->preamble->str);
    g_string_append(sql, begin);

    g_autoptr(GError) problem = NULL;
    g_autoptr(PGresult) result =
        db_transport_exchange_or_give_up(pooler->transport, sql->str, choose_wait_ms(pooler), &problem);
    if (result)
        return true;

    /* A standby answers the preamble's READ WRITE with feature_not_supported. The pooler may be in the middle of a
     * failover, so it is worth trying again on a new connection. */
    if (error_has_sqlstate(problem, SQLSTATE_FEATURE_NOT_SUPPORTED)) {
        pooler->transport->is_unfit = true;
        problem->code = ERROR_TRANSIENT;
    }
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

bool db_pooler_prepare(DbPooler *pooler, const DbServer *server, const char *tag, bool is_in_transaction,
                       GError **error)
{
    g_autofree char *pins = db_pins_for_transaction(server, tag);
    g_string_assign(pooler->preamble, pins);

    /* A writer may wait a long time for its first rows, and must hold no server session meanwhile. */
    if (pooler->writes || is_in_transaction)
        return true;

    /* A reader starts at once. It takes its server session now, so that a full pool shows as a failure to connect, as a
     * full server does. */
    if (!begin_transaction(pooler, "BEGIN", error))
        return false;

    pooler->is_reserved = true;
    return true;
}

/* Returns the text that follows `keyword` if `sql` starts with that word, and otherwise NULL. */
static const char *after_keyword(const char *sql, const char *keyword)
{
    const char *start = sql + strspn(sql, " \n");
    size_t length = strlen(keyword);
    if (g_ascii_strncasecmp(start, keyword, length) != 0 || g_ascii_isalnum(start[length]))
        return NULL;
    return start + length;
}

static bool starts_with_keyword(const char *sql, const char *keyword)
{
    return after_keyword(sql, keyword) != NULL;
}

const char *db_pooler_before_statement(DbPooler *pooler, const char *sql, GError **error)
{
    size_t first_statement_length = strcspn(sql, ";");
    const char *after_first_statement = sql + first_statement_length;

    /* The caller's own BEGIN goes out now, together with the preamble. The caller will end that transaction. */
    if (starts_with_keyword(sql, "BEGIN")) {
        g_autofree char *begin = g_strndup(sql, first_statement_length);
        if (!begin_transaction(pooler, begin, error))
            return NULL;
        return after_first_statement;
    }

    /* A SET by itself is meant to last for the session, so it joins the preamble, and nothing is left to send. */
    const char *assignment = after_keyword(sql, "SET");
    if (assignment && *after_first_statement == '\0') {
        g_string_append_printf(pooler->preamble, "SET LOCAL%s;", assignment);
        return "";
    }

    /* Anything else gets a transaction of its own, which may not stay idle for long. A COPY has no such limit: for the
     * server a COPY TO is over, and the transaction idle, while a slow reader still has rows to take. */
    const char *begin = SQL_BEGIN_FOR_ONE_STATEMENT;
    if (starts_with_keyword(sql, "COPY"))
        begin = "BEGIN";

    pooler->owes_commit = begin_transaction(pooler, begin, error);
    if (!pooler->owes_commit)
        return NULL;
    return sql;
}

/* Rolls back after a statement has failed. That error is the one to report, so any further one is ignored. */
static void roll_back(DbTransport *transport)
{
    if (db_transport_is_lost(transport))
        return;

    PGresult *result = db_transport_exchange(transport, "ROLLBACK", NULL);
    PQclear(result);
}

PGresult *db_pooler_after_statement(DbPooler *pooler, PGresult *result, GError **error)
{
    if (!pooler->owes_commit)
        return result;

    /* A COPY still has its rows to come. This function is called again when they have ended. */
    if (result && db_result_starts_copy(result))
        return result;

    pooler->owes_commit = false;
    if (!result) {
        roll_back(pooler->transport);
        return NULL;
    }

    g_autoptr(PGresult) committed = db_transport_exchange(pooler->transport, "COMMIT", error);
    if (!committed) {
        PQclear(result);
        return NULL;
    }
    return result;
}

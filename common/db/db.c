/* Each statement of a caller's is sent between begin_statement() and finish_statement(). Behind a pooler, those two
 * wrap it in a transaction that has the pinned settings; see db_pooler.h. */
#include "common/db/db.h"

#include "common/base/log.h"
#include "common/db/db_error.h"
#include "common/db/db_pins.h"
#include "common/db/db_plans.h"
#include "common/db/db_pooler.h"

enum {
    OLDEST_SERVER_VERSION = 140000,
    HIGHEST_PID = 1 << 22, /* on Linux */
    COPY_DATA_ENDED = -1,  /* from PQgetCopyData(), which returns -2 for a failure */
};

/* What DISCARD ALL does, less dropping the prepared statements and the plans of functions. */
static const char RESET_BUT_FOR_PLANS[] = "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; UNLISTEN *; "
                                          "SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES";

struct Db {
    DbTransport transport;
    DbServer server;
    DbPooler pooler; /* stays idle on a direct connection */

    DbPlans *plans;        /* what has been prepared; or NULL */
    bool uses_plans;       /* db_keep_plans() has been called since the last reset */
    bool must_discard_all; /* db_distrust_plans() has */
};

/* Whether there is a transaction that the caller knows of. One that only reserves a pooled session does not count. */
static bool is_in_transaction(const Db *db)
{
    return PQtransactionStatus(db->transport.connection) != PQTRANS_IDLE && !db->pooler.is_reserved;
}

/* Pins the settings, and sets `server.is_pooled` by what the server answers. */
static bool pin_settings(Db *db, const char *tag, GError **error)
{
    /* A pooler makes up the process id that it announces, which is then seldom in the range of real ones. That is only
     * a hint, but a server that is merely slow to wake should not be given up as quickly as a full pool. */
    bool seems_direct = db->server.announced_pid > 0 && db->server.announced_pid <= HIGHEST_PID;
    int wait_ms = seems_direct ? DB_POOLER_LONG_WAIT_MS : DB_POOLER_SHORT_WAIT_MS;

    /* The role's own statement_timeout must not strike the very statement that switches it off. */
    g_autofree char *pins = db_pins_for_session(&db->server, tag, is_in_transaction(db));
    g_autofree char *sql = g_strconcat("SET LOCAL statement_timeout = 0;", pins, NULL);
    g_autoptr(PGresult) result = db_transport_exchange_or_give_up(&db->transport, sql, wait_ms, error);
    if (!result)
        return false;

    db->server.is_pooled = *PQgetvalue(result, 0, 0) == 't';
    return true;
}

/* Pins the settings on a new connection, where it is not yet known whether the server accepts them all. */
static bool pin_settings_first_time(Db *db, const char *tag, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (pin_settings(db, tag, &problem))
        return true;

    if (db_is_lost(db)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    /* Only client_connection_check_interval depends on the server's platform, and we can do without it. */
    db->server.refuses_client_check = true;
    return pin_settings(db, tag, error);
}

static bool prepare_new_session(Db *db, const char *tag, GError **error)
{
    if (!pin_settings_first_time(db, tag, error))
        return false;
    if (!db->server.is_pooled)
        return true;

    if (!db_pooler_read_defaults(&db->pooler, &db->server, error))
        return false;
    return db_pooler_prepare(&db->pooler, &db->server, tag, is_in_transaction(db), error);
}

bool db_prepare_session(Db *db, const char *tag, GError **error)
{
    if (!pin_settings(db, tag, error))
        return false;
    if (!db->server.is_pooled)
        return true;

    return db_pooler_prepare(&db->pooler, &db->server, tag, is_in_transaction(db), error);
}

/* Connects with libpq. The result must be checked with PQstatus(), and be freed even if connecting has failed. */
static PGconn *connect_to_server(const char *url, bool writes)
{
    /* libpq expands "dbname" into all the options of the URL. The URL thus overrides the options that stand before it
     * here, and not those that stand after. An option with a NULL value is ignored.
     *
     * There is no application_name here, because PgBouncer would leave it in the server session, where clients that
     * have no name of their own inherit it. */
    const struct {
        const char *key;
        const char *value;
    } options[] = {
        {.key = "connect_timeout", .value = "10"},
        {.key = "keepalives_idle", .value = "30"},
        {.key = "keepalives_interval", .value = "10"},
        {.key = "target_session_attrs", .value = writes ? "read-write" : NULL},
        {.key = "dbname", .value = url},
        {.key = "client_encoding", .value = "UTF8"},
    };

    /* libpq takes two lists, which end with NULL. */
    const char *keys[G_N_ELEMENTS(options) + 1] = {NULL};
    const char *values[G_N_ELEMENTS(options) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        keys[i] = options[i].key;
        values[i] = options[i].value;
    }

    const bool expands_dbname = true;
    return PQconnectdbParams(keys, values, expands_dbname);
}

/* Logs a notice from the server, which libpq would otherwise print itself, without redaction. */
static void log_notice(void *context, const char *message)
{
    log_debug("PostgreSQL: %s", message);
}

Db *db_open(const char *url, DbUse use, GError **error)
{
    PGconn *connection = connect_to_server(url, use.writes);

    g_autoptr(Db) db = g_new0(Db, 1);
    db->transport = (DbTransport){.connection = connection, .timeout_ms = use.timeout_ms};
    db->pooler = (DbPooler){.transport = &db->transport, .writes = use.writes, .preamble = g_string_new(NULL)};

    if (PQstatus(connection) != CONNECTION_OK) {
        db_error_from_connection(connection, error);
        return NULL;
    }

    db->server.version = PQserverVersion(connection);
    db->server.announced_pid = PQbackendPID(connection);
    if (db->server.version < OLDEST_SERVER_VERSION) {
        error_set(error, ERROR_PERMANENT, "the server is PostgreSQL %s, and Tidemark needs 14 or later",
                  PQparameterStatus(connection, "server_version"));
        return NULL;
    }

    PQsetNoticeProcessor(connection, log_notice, NULL);

    /* A deadline can be kept only if libpq never blocks, not even while it sends. */
    PQsetnonblocking(connection, use.timeout_ms > 0);

    if (!prepare_new_session(db, use.tag, error))
        return NULL;
    return g_steal_pointer(&db);
}

void db_free(Db *db)
{
    PQfinish(db->transport.connection);
    g_string_free(db->pooler.preamble, true);
    g_clear_pointer(&db->plans, db_plans_free);
    g_free(db);
}

bool db_is_lost(const Db *db)
{
    return db_transport_is_lost(&db->transport);
}

bool db_is_pooled(const Db *db)
{
    return db->server.is_pooled;
}

void db_set_may_wait_for_self(Db *db, bool may_wait_for_self)
{
    db->pooler.may_wait_for_self = may_wait_for_self;
}

void db_keep_plans(Db *db)
{
    /* Behind a pooler, the next statement may reach a server session that lacks what was prepared. */
    if (db->server.is_pooled)
        return;

    db->uses_plans = true;
    if (!db->plans)
        db->plans = db_plans_new();
}

void db_distrust_plans(Db *db)
{
    db->must_discard_all = true;
}

bool db_reset(Db *db)
{
    bool keeps_plans = db->uses_plans && !db->must_discard_all && !db_plans_are_old(db->plans);
    if (!keeps_plans)
        g_clear_pointer(&db->plans, db_plans_free);
    db->uses_plans = false;
    db->must_discard_all = false;

    /* PQTRANS_ACTIVE means that a statement is still under way, such as a COPY that was abandoned. */
    PGTransactionStatusType status = PQtransactionStatus(db->transport.connection);
    if (db_is_lost(db) || status == PQTRANS_ACTIVE)
        return false;

    /* A transaction that reserves a pooled session is rolled back like any other. */
    db->pooler.is_reserved = false;
    if (status != PQTRANS_IDLE) {
        if (!db_script(db, "ROLLBACK", NULL))
            return false;
    }

    /* Behind a pooler nothing of ours is left by now, and DISCARD would take away what belongs to other clients. */
    if (db->server.is_pooled)
        return true;
    return db_script(db, keeps_plans ? RESET_BUT_FOR_PLANS : "DISCARD ALL", NULL);
}

/* Gets ready to send a caller's `sql`, and returns the part of it that is to be sent, or NULL on an error. That is all
 * of it, unless a pooler's transaction has to be opened first. */
static const char *begin_statement(Db *db, const char *sql, GError **error)
{
    if (!db->server.is_pooled || is_in_transaction(db))
        return sql;
    return db_pooler_before_statement(&db->pooler, sql, error);
}

/* Returns the result of what was sent after begin_statement(), and ends any transaction that was opened just for it. */
static PGresult *finish_statement(Db *db, bool was_sent, GError **error)
{
    PGresult *result = db_transport_collect(&db->transport, was_sent, error);
    return db_pooler_after_statement(&db->pooler, result, error);
}

PGresult *db_query(Db *db, const char *sql, const DbArg *args, GError **error)
{
    g_autoptr(GPtrArray) values = db_args_to_text(args);

    const char *unsent = begin_statement(db, sql, error);
    if (!unsent)
        return NULL;

    const char *prepared = NULL;
    if (db->uses_plans && args && !db_plans_find(db->plans, &db->transport, sql, &prepared, error))
        return NULL;

    /* The server infers the parameters' types, and both parameters and results travel as text. */
    PGconn *connection = db->transport.connection;
    const char **texts = (const char **)values->pdata;
    bool was_sent;
    if (prepared)
        was_sent = PQsendQueryPrepared(connection, prepared, (int)values->len, texts, NULL, NULL, 0);
    else
        was_sent = PQsendQueryParams(connection, unsent, (int)values->len, NULL, texts, NULL, NULL, 0);
    PGresult *result = finish_statement(db, was_sent, error);

    /* The statement may have been prepared for a table that has been altered since, and would then fail each time. */
    if (prepared && !result)
        db_distrust_plans(db);
    return result;
}

bool db_exec(Db *db, const char *sql, const DbArg *args, GError **error)
{
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    return result != NULL;
}

/* Returns the first value of the first row, or `otherwise` if that value is NULL or there is no row. */
static const char *first_value(const PGresult *result, const char *otherwise)
{
    if (PQntuples(result) == 0 || PQgetisnull(result, 0, 0))
        return otherwise;
    return PQgetvalue(result, 0, 0);
}

json_t *db_get_json(Db *db, const char *sql, const DbArg *args, GError **error)
{
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    if (!result)
        return NULL;

    const char *text = first_value(result, "null");
    return json_parse(text, strlen(text), error);
}

bool db_get_integer(Db *db, const char *sql, const DbArg *args, int64_t *value, GError **error)
{
    *value = 0;
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    if (!result)
        return false;

    *value = g_ascii_strtoll(first_value(result, "0"), NULL, 10);
    return true;
}

bool db_get_flag(Db *db, const char *sql, const DbArg *args, bool *value, GError **error)
{
    *value = false;
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    if (!result)
        return false;

    const char *text = first_value(result, "f");
    *value = text[0] == 't';
    return true;
}

bool db_script(Db *db, const char *sql, GError **error)
{
    const char *unsent = begin_statement(db, sql, error);
    if (!unsent)
        return false;

    bool was_sent = PQsendQuery(db->transport.connection, unsent);
    g_autoptr(PGresult) result = finish_statement(db, was_sent, error);
    return result != NULL;
}

bool db_commit(Db *db, GError **error)
{
    g_autoptr(PGresult) result = db_query(db, "COMMIT", NULL, error);
    if (!result)
        return false;

    /* In a spoiled transaction, PostgreSQL answers COMMIT with the status ROLLBACK, and with no error. */
    if (strcmp(PQcmdStatus(result), "COMMIT") != 0)
        return fail(error, ERROR_PERMANENT, "the transaction had failed, and was rolled back");
    return true;
}

/* Has the server parse `sql` as its unnamed prepared statement, and then asks for that statement's columns. */
static PGresult *prepare_and_describe(DbTransport *transport, const char *sql, GError **error)
{
    transport->described_sql = sql;
    bool was_sent = PQsendPrepare(transport->connection, "", sql, 0, NULL);
    g_autoptr(PGresult) prepared = db_transport_collect(transport, was_sent, error);
    transport->described_sql = NULL;
    if (!prepared)
        return NULL;

    was_sent = PQsendDescribePrepared(transport->connection, "");
    return db_transport_collect(transport, was_sent, error);
}

PGresult *db_describe(Db *db, const char *sql, GError **error)
{
    /* Behind a pooler, both steps must reach the same server session, so they share a transaction. `sql` is not passed
     * here because it will not be run, so a BEGIN or a SET at its start must have no effect. */
    if (!begin_statement(db, "", error))
        return NULL;

    PGresult *description = prepare_and_describe(&db->transport, sql, error);
    return db_pooler_after_statement(&db->pooler, description, error);
}

PGresult *db_try_describe(Db *db, const char *sql, GError **error)
{
    if (!is_in_transaction(db))
        return db_describe(db, sql, error);

    if (!db_script(db, "SAVEPOINT describing", error))
        return NULL;

    PGresult *description = db_describe(db, sql, error);

    /* Describing changes nothing, so the savepoint is rolled back even after a success. Should that fail, the caller's
     * next statement fails too. */
    db_script(db, "ROLLBACK TO describing; RELEASE describing", NULL);
    return description;
}

bool db_copy_write(Db *db, const char *data, size_t size, GError **error)
{
    PGconn *connection = db->transport.connection;
    if (PQputCopyData(connection, data, (int)size) != 1) {
        db_error_from_connection(connection, error);
        return false;
    }
    return true;
}

bool db_copy_finish(Db *db, GError **error)
{
    bool was_sent = PQputCopyEnd(db->transport.connection, NULL) == 1;
    g_autoptr(PGresult) result = finish_statement(db, was_sent, error);
    return result != NULL;
}

bool db_copy_read(Db *db, const char *sql, DbCopyReader reader, void *context, GError **error)
{
    if (!db_exec(db, sql, NULL, error))
        return false;

    int size;
    for (;;) {
        char *data;
        size = PQgetCopyData(db->transport.connection, &data, false);
        if (size <= 0)
            break;

        bool was_taken = reader(context, data, (size_t)size, error);
        PQfreemem(data);
        if (!was_taken)
            return false;
    }

    /* The data also ends when the server fails in the middle of it. Only the final result proves that it was whole. */
    g_autoptr(PGresult) result = finish_statement(db, size == COPY_DATA_ENDED, error);
    return result != NULL;
}

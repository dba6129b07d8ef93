/* Sessions, direct and pooled.
 *
 * A pooler in transaction mode, such as PgBouncer, lends us a server session only from a BEGIN to its COMMIT, and
 * lends it to other clients in between. Callers need not know. Behind a pooler, this module opens every transaction
 * itself, with the pinned settings and the tag as SET LOCAL:
 *
 *     The caller sends           The pooler gets
 *     SELECT 1                   SET LOCAL ...; BEGIN    then SELECT 1    then COMMIT
 *     BEGIN READ ONLY; LOCK t    SET LOCAL ...; BEGIN READ ONLY    then LOCK t
 *     SET x = 1                  nothing, but each later transaction also has SET LOCAL x = 1
 *
 * So nothing of ours stays in a server session, and nothing that another client left there affects us.
 *
 * The first query of a transaction is also where we wait for a server session. A full pool may be full of our own
 * transactions, each waiting for another: a snapshot for its readers, or a reader for its target. That wait therefore
 * ends in ERROR_BUSY. The task then gives up the sessions that it has, and the run tries again with fewer. */
#include "common/db/db.h"

#include <poll.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/db/db.sql.h"
#include "common/db/db_error.h"
#include "common/db/db_pins.h"
#include "common/db/sql.h"
#include "common/db/sqlstate.h"

enum {
    OLDEST_SERVER = 140000,
    HIGHEST_PID = 1 << 22, /* on Linux */
    SHORT_POOL_WAIT_MS = 1500,
    LONG_POOL_WAIT_MS = 30 * 1000,
};

struct Db {
    PGconn *connection;
    DbServer server;
    int timeout_ms;
    bool writes;
    bool unfit; /* it timed out, or its server has become read-only */

    /* The statement that db_describe() is parsing, so that an error's position can be turned into a name. */
    const char *described;

    /* Used only behind a pooler. */
    GString *preamble;      /* the statements that go ahead of each BEGIN */
    bool owes_commit;       /* the open transaction is one that we began, for a single statement */
    bool is_reserved;       /* the open transaction is an empty one, which only keeps a server session for us */
    bool may_wait_for_self; /* see db_set_may_wait_for_self() */
};

DbArg db_arg_text(const char *text)
{
    return (DbArg){.type = DB_TEXT, .text = text};
}

DbArg db_arg_integer(int64_t integer)
{
    return (DbArg){.type = DB_INTEGER, .integer = integer};
}

DbArg db_arg_json(const json_t *json)
{
    return (DbArg){.type = DB_JSON, .json = json};
}

static bool fail_connection(const Db *db, GError **error)
{
    db_error_from_connection(db->connection, error);
    return false;
}

static void fail_result(Db *db, const PGresult *result, GError **error)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate) {
        db_error_from_connection(db->connection, error);
        return;
    }

    if (strcmp(sqlstate, SQLSTATE_READ_ONLY_SQL_TRANSACTION) == 0)
        db->unfit = true;
    db_error_from_result(result, error);

    const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    if (db->described && position) {
        g_autofree char *name = sql_name_at(db->described, g_ascii_strtoll(position, NULL, 10));
        error_set_object_name(error, name);
    }
}

/* Whether there is a transaction that the caller knows of. */
static bool is_in_transaction(const Db *db)
{
    return PQtransactionStatus(db->connection) != PQTRANS_IDLE && !db->is_reserved;
}

/* Waits until a result can be taken or the connection breaks. Returns false if the deadline comes first, and the
 * session is then lost. Keepalives would not notice a frozen server. */
static bool await_result(Db *db, int64_t deadline_ms)
{
    for (;;) {
        bool has_unsent = PQflush(db->connection) > 0;
        if (!has_unsent && !PQisBusy(db->connection))
            return true;

        struct pollfd socket = {.fd = PQsocket(db->connection), .events = has_unsent ? POLLIN | POLLOUT : POLLIN};
        int64_t left_ms = deadline_ms - clock_now_ms();
        if (poll(&socket, 1, (int)MAX(left_ms, 0)) == 0) {
            db->unfit = true;
            return false;
        }

        if (!PQconsumeInput(db->connection))
            return true;
    }
}

static bool is_copy(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_COPY_IN || PQresultStatus(result) == PGRES_COPY_OUT;
}

/* Collects the results of what was just sent, and returns the last, unless one is an error. */
static PGresult *collect_results(Db *db, bool sent, GError **error)
{
    if (!sent) {
        fail_connection(db, error);
        return NULL;
    }

    int64_t deadline_ms = clock_now_ms() + db->timeout_ms;
    g_autoptr(PGresult) kept = NULL;
    for (;;) {
        if (db->timeout_ms && !await_result(db, deadline_ms)) {
            error_set(error, ERROR_TRANSIENT, "PostgreSQL did not answer within %d ms", db->timeout_ms);
            return NULL;
        }

        g_autoptr(PGresult) result = PQgetResult(db->connection);
        if (!result)
            break;
        if (is_copy(result))
            return g_steal_pointer(&result);
        if (!kept || PQresultStatus(kept) != PGRES_FATAL_ERROR) {
            PQclear(kept);
            kept = g_steal_pointer(&result);
        }
    }

    if (PQresultStatus(kept) == PGRES_FATAL_ERROR) {
        fail_result(db, kept, error);
        return NULL;
    }
    return g_steal_pointer(&kept);
}

/* Sends SQL exactly as it is, pooler or not. */
static PGresult *exchange(Db *db, const char *sql, GError **error)
{
    return collect_results(db, PQsendQuery(db->connection, sql), error);
}

/* Sends SQL that takes no time to run, so that a late answer means that a pooler has no server session for it. */
static PGresult *exchange_when_served(Db *db, const char *sql, int wait_ms, GError **error)
{
    if (db->timeout_ms)
        return exchange(db, sql, error);

    /* Tasks that wait for each other must not all give up at the same moment. */
    int64_t deadline_ms = clock_now_ms() + g_random_int_range(wait_ms, wait_ms * 3 / 2);
    bool sent = PQsendQuery(db->connection, sql);
    if (sent && !await_result(db, deadline_ms)) {
        error_set(error, ERROR_BUSY,
                  "the server did not answer in time. If it is behind a pooler, the pool has no free connection. "
                  "Raise its size, which must be at least 2 if a source and a target share it");
        return NULL;
    }
    return collect_results(db, sent, error);
}

/* Behind a pooler, takes a server session by sending the preamble and then `begin`. */
static bool begin_pooled(Db *db, const char *begin, GError **error)
{
    /* A reader may be kept out by the session that holds its own snapshot. */
    bool may_deadlock = !db->writes || db->may_wait_for_self;
    int wait_ms = may_deadlock ? SHORT_POOL_WAIT_MS : LONG_POOL_WAIT_MS;

    /* A pooler takes a server session back only between queries, so one that was reserved stays ours. */
    g_autofree char *sql = g_strconcat(db->is_reserved ? "ROLLBACK;" : "", db->preamble->str, begin, NULL);
    db->is_reserved = false;

    g_autoptr(GError) problem = NULL;
    g_autoptr(PGresult) result = exchange_when_served(db, sql, wait_ms, &problem);
    if (result)
        return true;

    /* A standby answers READ WRITE with feature_not_supported. The pooler may be in the middle of a failover. */
    if (error_has_sqlstate(problem, SQLSTATE_FEATURE_NOT_SUPPORTED)) {
        db->unfit = true;
        problem->code = ERROR_TRANSIENT;
    }
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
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

/* Behind a pooler, makes sure that `sql` will run in a transaction that has our settings. Returns the part of `sql`
 * that is left to send, which may be empty, or NULL on an error. Follow it with leave_transaction(). */
static const char *enter_transaction(Db *db, const char *sql, GError **error)
{
    if (!db->server.is_pooled || is_in_transaction(db))
        return sql;

    size_t first_length = strcspn(sql, ";");
    const char *rest = sql + first_length;

    if (after_keyword(sql, "BEGIN")) {
        g_autofree char *begin = g_strndup(sql, first_length);
        return begin_pooled(db, begin, error) ? rest : NULL;
    }

    const char *assignment = after_keyword(sql, "SET");
    if (assignment && !*rest) {
        g_string_append_printf(db->preamble, "SET LOCAL%s;", assignment);
        return rest;
    }

    /* A COPY TO is over for the server while a slow reader still has its rows to take, so it may idle. */
    const char *begin = after_keyword(sql, "COPY") ? "BEGIN" : SQL_BEGIN_FOR_ONE_STATEMENT;
    db->owes_commit = begin_pooled(db, begin, error);
    return db->owes_commit ? sql : NULL;
}

/* Ends the transaction that enter_transaction() began for one statement, unless that is a COPY still under way.
 * Takes over the statement's result, which is NULL if it failed, and returns it if the commit succeeds too. */
static PGresult *leave_transaction(Db *db, PGresult *result, GError **error)
{
    if (!db->owes_commit || is_copy(result))
        return result;
    db->owes_commit = false;

    if (!result) {
        if (!db_is_lost(db))
            PQclear(exchange(db, "ROLLBACK", NULL));
        return NULL;
    }

    g_autoptr(PGresult) committed = exchange(db, "COMMIT", error);
    if (!committed) {
        PQclear(result);
        return NULL;
    }
    return result;
}

/* Collects the results of a caller's statement, and commits it if the transaction is ours. */
static PGresult *finish(Db *db, bool sent, GError **error)
{
    PGresult *result = collect_results(db, sent, error);
    return leave_transaction(db, result, error);
}

static void log_notice(void *context, const char *message)
{
    log_debug("PostgreSQL: %s", message);
}

/* Pins the settings, and finds out whether there is a pooler. */
static bool pin_settings(Db *db, const char *tag, GError **error)
{
    /* The announced id is only a hint, but a server that is merely slow to wake should not be given up quickly. */
    bool seems_direct = db->server.announced_pid > 0 && db->server.announced_pid <= HIGHEST_PID;
    int wait_ms = seems_direct ? LONG_POOL_WAIT_MS : SHORT_POOL_WAIT_MS;

    g_autofree char *pins = db_pins_for_session(&db->server, tag, is_in_transaction(db));
    g_autofree char *sql = g_strconcat("SET LOCAL statement_timeout = 0;", pins, NULL);
    g_autoptr(PGresult) result = exchange_when_served(db, sql, wait_ms, error);
    if (!result)
        return false;

    db->server.is_pooled = *PQgetvalue(result, 0, 0) == 't';
    return true;
}

static bool prepare_pooled_session(Db *db, const char *tag, GError **error)
{
    g_autofree char *pins = db_pins_for_transaction(&db->server, tag);
    g_string_assign(db->preamble, pins);
    if (db->writes || is_in_transaction(db))
        return true;

    /* A reader starts at once. It takes its server session now, so that a full pool shows as a failure to connect,
     * as a full server does. A writer may first wait a long time for its rows, and must hold nothing meanwhile. */
    db->is_reserved = begin_pooled(db, "BEGIN", error);
    return db->is_reserved;
}

bool db_prepare_session(Db *db, const char *tag, GError **error)
{
    if (!pin_settings(db, tag, error))
        return false;

    return !db->server.is_pooled || prepare_pooled_session(db, tag, error);
}

bool db_reset(Db *db)
{
    PGTransactionStatusType status = PQtransactionStatus(db->connection);
    if (db_is_lost(db) || status == PQTRANS_ACTIVE)
        return false;

    db->is_reserved = false;
    if (status != PQTRANS_IDLE && !db_script(db, "ROLLBACK", NULL))
        return false;

    /* Behind a pooler nothing of ours is left by now, and DISCARD would take away what belongs to other clients. */
    return db->server.is_pooled || db_script(db, "DISCARD ALL", NULL);
}

/* Behind a pooler, learns the defaults that the preamble has to put back. */
static bool read_defaults(Db *db, GError **error)
{
    g_autofree char *sql = g_strconcat("SET LOCAL statement_timeout = 0;", SQL_READ_DEFAULTS, NULL);
    g_autoptr(PGresult) defaults = exchange_when_served(db, sql, SHORT_POOL_WAIT_MS, error);
    if (!defaults)
        return false;

    DbServer *server = &db->server;
    g_strlcpy(server->synchronous_commit, PQgetvalue(defaults, 0, 0), sizeof server->synchronous_commit);
    server->must_be_writable = db->writes && *PQgetvalue(defaults, 0, 1) == 't';
    server->url_sets_search_path = strstr(PQoptions(db->connection) ?: "", "search_path") != NULL;
    return true;
}

static bool prepare_new_session(Db *db, const char *tag, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (!pin_settings(db, tag, &problem)) {
        if (db_is_lost(db)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }

        /* Only client_connection_check_interval depends on the platform, and we can do without it. */
        db->server.refuses_client_check = true;
        if (!pin_settings(db, tag, error))
            return false;
    }

    if (!db->server.is_pooled)
        return true;

    if (!read_defaults(db, error))
        return false;
    return prepare_pooled_session(db, tag, error);
}

Db *db_open(const char *url, DbUse use, GError **error)
{
    /* The URL may override what stands before it, and not what stands after. There is no application_name here, because
     * PgBouncer would leave it in the server session, where clients that have no name of their own inherit it. */
    const char *const keys[] = {"connect_timeout",
                                "keepalives_idle",
                                "keepalives_interval",
                                "target_session_attrs",
                                "dbname",
                                "client_encoding",
                                NULL};
    const char *const values[] = {"10", "30", "10", use.writes ? "read-write" : NULL, url, "UTF8", NULL};

    g_autoptr(Db) db = g_new(Db, 1);
    *db = (Db){
        .connection = PQconnectdbParams(keys, values, true),
        .timeout_ms = use.timeout_ms,
        .writes = use.writes,
        .preamble = g_string_new(NULL),
    };
    if (PQstatus(db->connection) != CONNECTION_OK) {
        fail_connection(db, error);
        return NULL;
    }

    db->server.version = PQserverVersion(db->connection);
    db->server.announced_pid = PQbackendPID(db->connection);
    if (db->server.version < OLDEST_SERVER) {
        error_set(error, ERROR_PERMANENT, "the server is PostgreSQL %s, and Tidemark needs 14 or later",
                  PQparameterStatus(db->connection, "server_version"));
        return NULL;
    }

    PQsetNoticeProcessor(db->connection, log_notice, NULL);
    PQsetnonblocking(db->connection, use.timeout_ms > 0);
    if (!prepare_new_session(db, use.tag, error))
        return NULL;
    return g_steal_pointer(&db);
}

void db_free(Db *db)
{
    PQfinish(db->connection);
    g_string_free(db->preamble, true);
    g_free(db);
}

bool db_is_lost(const Db *db)
{
    return db->unfit || PQstatus(db->connection) != CONNECTION_OK;
}

bool db_is_pooled(const Db *db)
{
    return db->server.is_pooled;
}

void db_set_may_wait_for_self(Db *db, bool may_wait_for_self)
{
    db->may_wait_for_self = may_wait_for_self;
}

static char *arg_format(const DbArg *arg)
{
    if (arg->type == DB_INTEGER) /* 0 and 1 are booleans to PostgreSQL too */
        return g_strdup_printf("%" G_GINT64_FORMAT, arg->integer);
    if (arg->type == DB_JSON)
        return arg->json ? json_format(arg->json) : NULL;
    return g_strdup(arg->text);
}

PGresult *db_query(Db *db, const char *sql, const DbArg *args, GError **error)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    for (; args && args->type != DB_END; args++)
        g_ptr_array_add(values, arg_format(args));

    const char *unsent = enter_transaction(db, sql, error);
    if (!unsent)
        return NULL;

    int sent =
        PQsendQueryParams(db->connection, unsent, (int)values->len, NULL, (const char **)values->pdata, NULL, NULL, 0);
    return finish(db, sent, error);
}

bool db_exec(Db *db, const char *sql, const DbArg *args, GError **error)
{
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    return result != NULL;
}

static const char *first_value(const PGresult *result, const char *otherwise)
{
    return PQntuples(result) && !PQgetisnull(result, 0, 0) ? PQgetvalue(result, 0, 0) : otherwise;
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
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    *value = g_ascii_strtoll(first_value(result, "0"), NULL, 10);
    return result != NULL;
}

bool db_get_flag(Db *db, const char *sql, const DbArg *args, bool *value, GError **error)
{
    g_autoptr(PGresult) result = db_query(db, sql, args, error);
    *value = *first_value(result, "f") == 't';
    return result != NULL;
}

bool db_script(Db *db, const char *sql, GError **error)
{
    const char *unsent = enter_transaction(db, sql, error);
    if (!unsent)
        return false;

    g_autoptr(PGresult) result = finish(db, PQsendQuery(db->connection, unsent), error);
    return result != NULL;
}

PGresult *db_describe(Db *db, const char *sql, GError **error)
{
    /* Both steps must reach the same server session. The statement is not run, so its first word does not matter. */
    if (!enter_transaction(db, "", error))
        return NULL;

    db->described = sql;
    g_autoptr(PGresult) prepared = collect_results(db, PQsendPrepare(db->connection, "", sql, 0, NULL), error);
    db->described = NULL;

    PGresult *described = NULL;
    if (prepared)
        described = collect_results(db, PQsendDescribePrepared(db->connection, ""), error);

    return leave_transaction(db, described, error);
}

PGresult *db_try_describe(Db *db, const char *sql, GError **error)
{
    if (!is_in_transaction(db))
        return db_describe(db, sql, error);

    if (!db_script(db, "SAVEPOINT describing", error))
        return NULL;
    PGresult *result = db_describe(db, sql, error);
    db_script(db, "ROLLBACK TO describing; RELEASE describing", NULL);
    return result;
}

bool db_commit(Db *db, GError **error)
{
    g_autoptr(PGresult) result = db_query(db, "COMMIT", NULL, error);
    if (result && strcmp(PQcmdStatus(result), "COMMIT") != 0)
        return fail(error, ERROR_PERMANENT, "the transaction had failed, and was rolled back");
    return result != NULL;
}

bool db_copy_write(Db *db, const char *data, size_t size, GError **error)
{
    return PQputCopyData(db->connection, data, (int)size) == 1 || fail_connection(db, error);
}

bool db_copy_finish(Db *db, GError **error)
{
    g_autoptr(PGresult) result = finish(db, PQputCopyEnd(db->connection, NULL) == 1, error);
    return result != NULL;
}

bool db_copy_read(Db *db, const char *sql, DbCopyReader reader, void *context, GError **error)
{
    if (!db_exec(db, sql, NULL, error))
        return false;
    char *data;
    int size;
    while ((size = PQgetCopyData(db->connection, &data, false)) > 0) {
        bool taken = reader(context, data, (size_t)size, error);
        PQfreemem(data);
        if (!taken)
            return false;
    }
    /* Only this result proves that the rows ended, and did not just stop. */
    g_autoptr(PGresult) result = finish(db, size == -1, error);
    return result != NULL;
}

bool db_url_secrets(const char *url, json_t *secrets)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return false;
    bool sound = true;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (!option->val)
            continue;
        if (strcmp(option->dispchar, "*") == 0)
            json_array_append_new(secrets, json_string(option->val));
        /* A bare @ or / in a URL's password spills the rest of it into these, and errors quote them. */
        bool spills = strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0;
        if (spills && strstr(url, "://") && *option->val && strchr(option->val + 1, '@'))
            sound = false;
    }
    PQconninfoFree(options);
    return sound;
}

void db_url_redact(const char *url)
{
    json_auto_t *secrets = json_array();
    db_url_secrets(url, secrets);
    redact_add_all(secrets);
}

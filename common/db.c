#include "common/db.h"

#include <errno.h>
#include <poll.h>

#include "common/clock.h"
#include "common/db.sql.h"
#include "common/log.h"
#include "common/redact.h"
#include "common/sql.h"

enum { OLDEST_SERVER = 140000 };

struct Db {
    PGconn *connection;
    int timeout_ms;
    bool unfit; /* it timed out, or its server has become read-only */
};

/* The first prefix that matches a SQLSTATE gives its class. */
static const struct {
    const char *prefix;
    ErrorClass class;
} CLASSES[] = {
    {"TM001", ERROR_LEASE_HELD}, {"TM002", ERROR_LEASE_LOST}, {"TM003", ERROR_CONFIG},
    {"08", ERROR_TRANSIENT},                            /* connection */
    {"25006", ERROR_TRANSIENT},                         /* read-only, as a server is between failover and promotion */
    {"25P03", ERROR_TRANSIENT},                         /* idle for too long */
    {"40", ERROR_TRANSIENT},                            /* deadlock, or conflict with recovery */
    {"53", ERROR_TRANSIENT},                            /* out of disk, memory or connections */
    {"55P03", ERROR_TRANSIENT},                         /* lock_timeout */
    {"57", ERROR_TRANSIENT},                            /* cancelled, or shutting down */
    {"58", ERROR_TRANSIENT},                            /* I/O */
    {"TM005", ERROR_DATA},       {"P0001", ERROR_DATA}, /* raised by our own functions, or by a trigger */
    {"21", ERROR_DATA},          {"54000", ERROR_DATA},       {"22", ERROR_DATA},
    {"23", ERROR_DATA},          {"28", ERROR_AUTH},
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

/* libpq gives no SQLSTATE for a refused login. In another language, it is merely retried. */
static const struct {
    const char *pattern;
    ErrorClass class;
} REFUSALS[] = {
    {"too many (clients|connections)|connection slots are reserved|no more connections allowed", ERROR_BUSY},
    {"the database system is", ERROR_BUSY}, /* starting up, shutting down, or in recovery */
    {"authentication failed|no password supplied", ERROR_AUTH},
    {"does not exist|pg_hba\\.conf|permission denied for database", ERROR_PERMANENT},
};

static bool fail_connection(const Db *db, GError **error)
{
    const char *message = PQerrorMessage(db->connection);
    ErrorClass class = ERROR_TRANSIENT;
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSALS) && class == ERROR_TRANSIENT; i++)
        if (g_regex_match_simple(REFUSALS[i].pattern, message, G_REGEX_RAW, 0))
            class = REFUSALS[i].class;
    g_auto(GStrv) lines = g_regex_split_simple("\\s*\n\\s*", message, G_REGEX_RAW, 0);
    g_autofree char *line = g_strjoinv(" ", lines);
    return fail(error, class, "%s", g_strchomp(line));
}

static bool fail_result(Db *db, const PGresult *result, GError **error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!state)
        return fail_connection(db, error);
    db->unfit |= strcmp(state, "25006") == 0;
    ErrorClass class = ERROR_PERMANENT;
    for (size_t i = 0; i < G_N_ELEMENTS(CLASSES) && class == ERROR_PERMANENT; i++)
        if (g_str_has_prefix(state, CLASSES[i].prefix))
            class = CLASSES[i].class;

    g_autoptr(GString) message = g_string_new(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    if (context && class == ERROR_DATA && strstr(context, "COPY "))
        g_string_append_printf(message, " (%s)", context);
    if (detail || hint)
        g_string_append_printf(message, ". %s%s%s", detail ?: "", detail && hint ? " " : "", hint ?: "");
    error_set(error, class, "%s", message->str);
    error_set_sqlstate(error, state);
    return false;
}

/* Keepalives do not notice a frozen server, so the wait has a deadline of its own. */
static bool await_result(Db *db, int64_t deadline_ms, GError **error)
{
    for (int unsent; (unsent = PQflush(db->connection)) > 0 || PQisBusy(db->connection);) {
        struct pollfd socket = {.fd = PQsocket(db->connection), .events = unsent > 0 ? POLLIN | POLLOUT : POLLIN};
        int64_t left_ms = deadline_ms - clock_now_ms();
        if (poll(&socket, 1, (int)MAX(left_ms, 0)) == 0) {
            db->unfit = true;
            return fail(error, ERROR_TRANSIENT, "PostgreSQL did not answer within %d ms", db->timeout_ms);
        }
        if (!PQconsumeInput(db->connection))
            return fail_connection(db, error);
    }
    return true;
}

/* Collects the results of what was just sent, and returns the last, unless one is an error. */
static PGresult *finish(Db *db, bool sent, GError **error)
{
    if (!sent) {
        fail_connection(db, error);
        return NULL;
    }
    int64_t deadline_ms = clock_now_ms() + db->timeout_ms;
    g_autoptr(PGresult) kept = NULL;
    for (;;) {
        if (db->timeout_ms && !await_result(db, deadline_ms, error))
            return NULL;
        g_autoptr(PGresult) result = PQgetResult(db->connection);
        if (!result)
            break;
        if (PQresultStatus(result) == PGRES_COPY_IN || PQresultStatus(result) == PGRES_COPY_OUT)
            return g_steal_pointer(&result);
        if (!kept || PQresultStatus(kept) != PGRES_FATAL_ERROR) {
            PQclear(kept);
            kept = g_steal_pointer(&result);
        }
    }
    if (PQresultStatus(kept) != PGRES_FATAL_ERROR)
        return g_steal_pointer(&kept);
    fail_result(db, kept, error);
    return NULL;
}

static void log_notice(void *context, const char *message)
{
    log_debug("PostgreSQL: %s", message);
}

bool db_prepare_session(Db *db, const char *tag, GError **error)
{
    g_autofree char *literal = sql_literal(tag);
    g_autofree char *sql = sql_fill(SQL_PIN_SESSION, "tag", literal);
    return db_script(db, sql, error);
}

bool db_reset(Db *db)
{
    PGTransactionStatusType status = PQtransactionStatus(db->connection);
    return !db_is_lost(db) && status != PQTRANS_ACTIVE && (status == PQTRANS_IDLE || db_script(db, "ROLLBACK", NULL)) &&
           db_script(db, "DISCARD ALL", NULL);
}

Db *db_open(const char *url, DbUse use, GError **error)
{
    /* The URL may override what stands before it, and not what stands after. */
    const char *const keys[] = {"connect_timeout", "keepalives_idle",  "keepalives_interval", "target_session_attrs",
                                "dbname",          "application_name", "client_encoding",     NULL};
    const char *const values[] = {"10", "30", "10", use.writes ? "read-write" : NULL, url, "tidemark", "UTF8", NULL};

    g_autoptr(Db) db = g_new0(Db, 1);
    db->timeout_ms = use.timeout_ms;
    db->connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(db->connection) != CONNECTION_OK) {
        fail_connection(db, error);
        return NULL;
    }
    if (PQserverVersion(db->connection) < OLDEST_SERVER) {
        error_set(error, ERROR_PERMANENT, "the server is PostgreSQL %s, and Tidemark needs 14 or later",
                  PQparameterStatus(db->connection, "server_version"));
        return NULL;
    }
    PQsetNoticeProcessor(db->connection, log_notice, NULL);
    PQsetnonblocking(db->connection, use.timeout_ms > 0);
    return db_prepare_session(db, use.tag, error) ? g_steal_pointer(&db) : NULL;
}

void db_free(Db *db)
{
    PQfinish(db->connection);
    g_free(db);
}

bool db_is_lost(const Db *db)
{
    return db->unfit || PQstatus(db->connection) != CONNECTION_OK;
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
    int sent =
        PQsendQueryParams(db->connection, sql, (int)values->len, NULL, (const char **)values->pdata, NULL, NULL, 0);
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
    g_autoptr(PGresult) result = finish(db, PQsendQuery(db->connection, sql), error);
    return result != NULL;
}

PGresult *db_describe(Db *db, const char *sql, GError **error)
{
    g_autoptr(PGresult) prepared = finish(db, PQsendPrepare(db->connection, "", sql, 0, NULL), error);
    return prepared ? finish(db, PQsendDescribePrepared(db->connection, ""), error) : NULL;
}

PGresult *db_try_describe(Db *db, const char *sql, GError **error)
{
    bool is_inside = PQtransactionStatus(db->connection) == PQTRANS_INTRANS;
    if (is_inside && !db_script(db, "SAVEPOINT describing", error))
        return NULL;
    PGresult *result = db_describe(db, sql, error);
    if (is_inside)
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

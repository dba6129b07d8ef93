#include "worker/connectors/odbc/diagnostic.h"

#include <sql.h>
#include <sqlext.h>

/* Gives a class to the SQLSTATEs that begin with `prefix`. */
typedef struct {
    const char *prefix;
    ErrorClass class;
} StateRule;

static const StateRule STATE_RULES[] = {
    {.prefix = "28", .class = ERROR_AUTH}, /* invalid authorization */

    {.prefix = "22", .class = ERROR_DATA},    /* a value is out of range, too long or malformed */
    {.prefix = "23", .class = ERROR_DATA},    /* a constraint is violated */
    {.prefix = "01000", .class = ERROR_DATA}, /* a warning that strict MySQL makes an error, as for a bad ENUM value */

    {.prefix = "08", .class = ERROR_TRANSIENT},  /* the connection failed or was lost */
    {.prefix = "40", .class = ERROR_TRANSIENT},  /* the transaction was rolled back, as after a deadlock */
    {.prefix = "70", .class = ERROR_TRANSIENT},  /* the statement or the session was killed */
    {.prefix = "HYT", .class = ERROR_TRANSIENT}, /* a timeout */

    /* PostgreSQL's driver passes on the server's own states. */
    {.prefix = "25P03", .class = ERROR_TRANSIENT}, /* idle_in_transaction_session_timeout */
    {.prefix = "25P04", .class = ERROR_TRANSIENT}, /* transaction_timeout */
    {.prefix = "53300", .class = ERROR_TRANSIENT}, /* too_many_connections */
    {.prefix = "55P03", .class = ERROR_TRANSIENT}, /* lock_not_available */
    {.prefix = "57P", .class = ERROR_TRANSIENT},   /* the server ended the session, as at a shutdown */
};

/* Gives a class to one of a database's own error numbers. */
typedef struct {
    Dialect dialect;
    int number;
    ErrorClass class;
} NumberRule;

/* The comments give the names that the databases' manuals use. */
static const NumberRule NUMBER_RULES[] = {
    {.dialect = DIALECT_SQLITE, .number = 5, .class = ERROR_TRANSIENT},  /* SQLITE_BUSY */
    {.dialect = DIALECT_SQLITE, .number = 6, .class = ERROR_TRANSIENT},  /* SQLITE_LOCKED */
    {.dialect = DIALECT_SQLITE, .number = 14, .class = ERROR_TRANSIENT}, /* SQLITE_CANTOPEN */
    {.dialect = DIALECT_SQLITE, .number = 15, .class = ERROR_TRANSIENT}, /* SQLITE_PROTOCOL, a race for a lock */
    {.dialect = DIALECT_SQLITE, .number = 19, .class = ERROR_DATA},      /* SQLITE_CONSTRAINT */
    {.dialect = DIALECT_SQLITE, .number = 20, .class = ERROR_DATA},      /* SQLITE_MISMATCH */

    /* Another session holds a lock. */
    {.dialect = DIALECT_MYSQL, .number = 1015, .class = ERROR_TRANSIENT}, /* ER_CANT_LOCK */
    {.dialect = DIALECT_MYSQL, .number = 1027, .class = ERROR_TRANSIENT}, /* ER_FILE_USED */
    {.dialect = DIALECT_MYSQL, .number = 1205, .class = ERROR_TRANSIENT}, /* ER_LOCK_WAIT_TIMEOUT */
    {.dialect = DIALECT_MYSQL, .number = 1206, .class = ERROR_TRANSIENT}, /* ER_LOCK_TABLE_FULL */
    {.dialect = DIALECT_MYSQL, .number = 1213, .class = ERROR_TRANSIENT}, /* ER_LOCK_DEADLOCK */
    {.dialect = DIALECT_MYSQL, .number = 1689, .class = ERROR_TRANSIENT}, /* ER_LOCK_ABORTED */

    /* The table was truncated or rebuilt after the transaction had taken its snapshot. */
    {.dialect = DIALECT_MYSQL, .number = 1412, .class = ERROR_TRANSIENT}, /* ER_TABLE_DEF_CHANGED */

    /* The server takes no connection from us at present. */
    {.dialect = DIALECT_MYSQL, .number = 1040, .class = ERROR_TRANSIENT}, /* ER_CON_COUNT_ERROR */
    {.dialect = DIALECT_MYSQL, .number = 1129, .class = ERROR_TRANSIENT}, /* ER_HOST_IS_BLOCKED */
    {.dialect = DIALECT_MYSQL, .number = 1130, .class = ERROR_TRANSIENT}, /* ER_HOST_NOT_PRIVILEGED */
    {.dialect = DIALECT_MYSQL, .number = 1203, .class = ERROR_TRANSIENT}, /* ER_TOO_MANY_USER_CONNECTIONS */
    {.dialect = DIALECT_MYSQL, .number = 1226, .class = ERROR_TRANSIENT}, /* ER_USER_LIMIT_REACHED */
    {.dialect = DIALECT_MYSQL, .number = 4150, .class = ERROR_TRANSIENT}, /* ER_USER_IS_BLOCKED */
    {.dialect = DIALECT_MYSQL, .number = 4151, .class = ERROR_TRANSIENT}, /* ER_ACCOUNT_HAS_BEEN_LOCKED */

    /* A connection could not be made, or was lost. */
    {.dialect = DIALECT_MYSQL, .number = 1429, .class = ERROR_TRANSIENT}, /* ER_CONNECT_TO_FOREIGN_DATA_SOURCE */
    {.dialect = DIALECT_MYSQL, .number = 1927, .class = ERROR_TRANSIENT}, /* ER_CONNECTION_KILLED */
    {.dialect = DIALECT_MYSQL, .number = 2002, .class = ERROR_TRANSIENT}, /* CR_CONNECTION_ERROR */
    {.dialect = DIALECT_MYSQL, .number = 2003, .class = ERROR_TRANSIENT}, /* CR_CONN_HOST_ERROR */
    {.dialect = DIALECT_MYSQL, .number = 2006, .class = ERROR_TRANSIENT}, /* CR_SERVER_GONE_ERROR */
    {.dialect = DIALECT_MYSQL, .number = 2013, .class = ERROR_TRANSIENT}, /* CR_SERVER_LOST */
    {.dialect = DIALECT_MYSQL, .number = 2055, .class = ERROR_TRANSIENT}, /* CR_SERVER_LOST_EXTENDED */
    {.dialect = DIALECT_MYSQL, .number = 4031, .class = ERROR_TRANSIENT}, /* ER_CLIENT_INTERACTION_TIMEOUT */
};

/* Whether `rule` may be applied to a number that a database of `dialect` has given. */
static bool rule_fits_dialect(const NumberRule *rule, Dialect dialect)
{
    /* A database that could not be reached has not said what it is, so every rule about a passing failure is tried.
     * If another database means something else by the number, that costs only a few needless retries. */
    if (dialect == DIALECT_UNKNOWN)
        return rule->class == ERROR_TRANSIENT;

    return rule->dialect == dialect;
}

ErrorClass odbc_diagnostic_classify(Dialect dialect, const char *sqlstate, int native_number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(STATE_RULES); i++) {
        if (g_str_has_prefix(sqlstate, STATE_RULES[i].prefix))
            return STATE_RULES[i].class;
    }

    for (size_t i = 0; i < G_N_ELEMENTS(NUMBER_RULES); i++) {
        const NumberRule *rule = &NUMBER_RULES[i];
        if (rule->number == native_number && rule_fits_dialect(rule, dialect))
            return rule->class;
    }

    return ERROR_PERMANENT;
}

bool odbc_diagnostic_check(SQLRETURN outcome, SQLSMALLINT handle_type, SQLHANDLE handle, Dialect dialect,
                           GError **error)
{
    if (SQL_SUCCEEDED(outcome) || outcome == SQL_NO_DATA)
        return true;

    /* A driver lists its records by importance. If it has none, the variables keep these values. */
    enum { FIRST_RECORD = 1 };
    char sqlstate[SQL_SQLSTATE_SIZE + 1] = "";
    char message[SQL_MAX_MESSAGE_LENGTH] = "the driver gave no reason";
    SQLINTEGER native_number = 0;
    SQLSMALLINT message_length = 0;
    SQLGetDiagRec(handle_type, handle, FIRST_RECORD, (SQLCHAR *)sqlstate, &native_number, (SQLCHAR *)message,
                  sizeof message, &message_length);

    ErrorClass class = odbc_diagnostic_classify(dialect, sqlstate, native_number);
    return fail(error, class, "%s (%s)", message, sqlstate);
}

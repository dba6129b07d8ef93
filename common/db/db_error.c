#include "common/db/db_error.h"

#include "common/db/sql.h"

/* How much of the data PostgreSQL puts into an error. */
typedef enum {
    QUOTES_VALUES,  /* its message or its detail may quote a key or a value */
    QUOTES_ROW,     /* its detail is the whole row */
    QUOTES_NOTHING, /* it is about the server, the statement or the schema */
} Quoting;

typedef struct {
    const char *prefix;
    ErrorClass class;
    Quoting quoting;
    const char *summary; /* what went wrong, for an error that quotes data */
} StateRule;

/* The first rule whose prefix matches a SQLSTATE applies, and the last rule matches every one. */
static const StateRule STATE_RULES[] = {
    /* Raised by our own functions. */
    {"TM001", ERROR_LEASE_HELD, QUOTES_NOTHING},
    {"TM002", ERROR_LEASE_LOST, QUOTES_NOTHING},
    {"TM003", ERROR_CONFIG, QUOTES_NOTHING},
    {"TM005", ERROR_DATA, QUOTES_VALUES, "a row was rejected"},

    {"08", ERROR_TRANSIENT, QUOTES_NOTHING},    /* connection */
    {"25006", ERROR_TRANSIENT, QUOTES_NOTHING}, /* read-only, as a server is between failover and promotion */
    {"25P03", ERROR_TRANSIENT, QUOTES_NOTHING}, /* idle_in_transaction_session_timeout */
    {"25P04", ERROR_TRANSIENT, QUOTES_NOTHING}, /* transaction_timeout */
    {"40", ERROR_TRANSIENT, QUOTES_NOTHING},    /* deadlock, or conflict with recovery */
    {"53", ERROR_TRANSIENT, QUOTES_NOTHING},    /* out of disk, memory or connections */
    {"55P03", ERROR_TRANSIENT, QUOTES_NOTHING}, /* lock_timeout */
    {"57", ERROR_TRANSIENT, QUOTES_NOTHING},    /* cancelled, or shutting down */
    {"58", ERROR_TRANSIENT, QUOTES_NOTHING},    /* I/O */

    {"21", ERROR_DATA, QUOTES_VALUES, "there are several rows where one is expected"},
    {"22", ERROR_DATA, QUOTES_VALUES, "a value is not valid"},
    {"23502", ERROR_DATA, QUOTES_ROW, "a row violates a not-null constraint"},
    {"23503", ERROR_DATA, QUOTES_VALUES, "a row violates a foreign key"},
    {"23505", ERROR_DATA, QUOTES_VALUES, "a row violates a unique constraint"},
    {"23514", ERROR_DATA, QUOTES_ROW, "a row violates a check or partition constraint"},
    {"23", ERROR_DATA, QUOTES_VALUES, "a row violates a constraint"},
    {"44", ERROR_DATA, QUOTES_ROW, "a row violates a view's check option"},
    {"54000", ERROR_DATA, QUOTES_VALUES, "a value or a row is too large"},
    {"P0001", ERROR_DATA, QUOTES_VALUES, "a trigger or a function raised an error"},

    {"28", ERROR_AUTH, QUOTES_NOTHING},

    {"0A", ERROR_PERMANENT, QUOTES_NOTHING}, /* not supported */
    {"25", ERROR_PERMANENT, QUOTES_NOTHING}, /* the transaction's state */
    {"2B", ERROR_PERMANENT, QUOTES_NOTHING}, /* dependent objects */
    {"3D", ERROR_PERMANENT, QUOTES_NOTHING}, /* no such database */
    {"3F", ERROR_PERMANENT, QUOTES_NOTHING}, /* no such schema */
    {"42", ERROR_PERMANENT, QUOTES_NOTHING}, /* syntax, names and privileges */
    {"55", ERROR_PERMANENT, QUOTES_NOTHING}, /* an object's state */
    {"", ERROR_PERMANENT, QUOTES_VALUES},
};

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

/* The fields of an error that hold names from the schema, and never values. */
static const struct {
    int code;
    const char *label;
} NAME_FIELDS[] = {
    {PG_DIAG_TABLE_NAME, "table"},
    {PG_DIAG_COLUMN_NAME, "column"},
    {PG_DIAG_DATATYPE_NAME, "type"},
    {PG_DIAG_CONSTRAINT_NAME, "constraint"},
};

void db_error_from_connection(const PGconn *connection, GError **error)
{
    const char *message = PQerrorMessage(connection);
    ErrorClass class = ERROR_TRANSIENT;
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSALS) && class == ERROR_TRANSIENT; i++)
        if (g_regex_match_simple(REFUSALS[i].pattern, message, G_REGEX_RAW, 0))
            class = REFUSALS[i].class;

    g_auto(GStrv) lines = g_regex_split_simple("\\s*\n\\s*", message, G_REGEX_RAW, 0);
    g_autofree char *line = g_strjoinv(" ", lines);
    error_set(error, class, "%s", g_strchomp(line));
}

static const StateRule *find_rule(const char *sqlstate)
{
    const StateRule *rule = STATE_RULES;
    while (!g_str_has_prefix(sqlstate, rule->prefix))
        rule++;
    return rule;
}

/* A user's trigger may RAISE any text under any SQLSTATE, so the code alone does not clear such an error. */
static bool may_quote_data(const PGresult *result, const StateRule *rule)
{
    if (rule->quoting != QUOTES_NOTHING)
        return true;

    bool was_raised = g_strcmp0(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION), "exec_stmt_raise") == 0;
    return was_raised && !g_str_has_prefix(rule->prefix, "TM");
}

/* The context of a failed COPY has the form `COPY table, line 5, column name: "data"`, where the data may be the
 * whole line. Appends the part before the colon. */
static void append_copy_position(GString *message, const PGresult *result)
{
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    if (!context)
        return;

    g_auto(GStrv) lines = g_strsplit(context, "\n", 0);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "COPY ")) {
            g_string_append_printf(message, " (%.*s)", (int)strcspn(*line, ":"), *line);
            return;
        }
    }
}

static char *build_message(const PGresult *result, const StateRule *rule)
{
    GString *message = g_string_new(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    if (rule->class == ERROR_DATA)
        append_copy_position(message, result);

    const char *detail = rule->quoting == QUOTES_ROW ? NULL : PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (detail)
        g_string_append_printf(message, ". %s", detail);

    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    if (hint)
        g_string_append_printf(message, "%s%s", detail ? " " : ". ", hint);

    return g_string_free(message, false);
}

static char *build_summary(const PGresult *result, const StateRule *rule)
{
    g_autoptr(GString) facts = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NAME_FIELDS); i++) {
        const char *name = PQresultErrorField(result, NAME_FIELDS[i].code);
        if (name)
            sql_append(facts, ", ", "%s \"%s\"", NAME_FIELDS[i].label, name);
    }
    sql_append(facts, ", ", "SQLSTATE %s", PQresultErrorField(result, PG_DIAG_SQLSTATE));

    return g_strdup_printf("%s (%s)", rule->summary ?: "PostgreSQL reported an error", facts->str);
}

void db_error_from_result(const PGresult *result, GError **error)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const StateRule *rule = find_rule(sqlstate);

    g_autofree char *message = build_message(result, rule);
    error_set(error, rule->class, "%s", message);
    error_set_sqlstate(error, sqlstate);

    if (may_quote_data(result, rule)) {
        g_autofree char *summary = build_summary(result, rule);
        error_set_summary(error, summary);
    }
}

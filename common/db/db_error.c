#include "common/db/db_error.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"

/* How much of the data PostgreSQL puts into an error. */
typedef enum {
    QUOTES_VALUES,  /* its message or its detail may quote a key or a value */
    QUOTES_ROW,     /* its detail is the whole row */
    QUOTES_NOTHING, /* it is about the server, the statement or the schema */
} Quoting;

/* How to treat the errors whose SQLSTATE begins with `prefix`. */
typedef struct {
    const char *prefix;
    ErrorClass class;
    Quoting quoting;
    const char *summary; /* what went wrong, for an error that quotes data */
} StateRule;

/* The first rule whose prefix matches a SQLSTATE applies, and the last rule matches every one. */
static const StateRule STATE_RULES[] = {
    /* Our own SQL functions raise these. See migrations/functions/lease.sql and sqlstate.h. */
    {.prefix = "TM001", .class = ERROR_LEASE_HELD, .quoting = QUOTES_NOTHING},
    {.prefix = "TM002", .class = ERROR_LEASE_LOST, .quoting = QUOTES_NOTHING},
    {.prefix = "TM003", .class = ERROR_CONFIG, .quoting = QUOTES_NOTHING},
    {.prefix = "TM005", .class = ERROR_DATA, .quoting = QUOTES_VALUES, .summary = "a row was rejected"},

    /* These may pass by themselves. */
    {.prefix = "08", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING},    /* connection */
    {.prefix = "25006", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING}, /* read-only, as during a failover */
    {.prefix = "25P03", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING}, /* idle_in_transaction_session_timeout */
    {.prefix = "25P04", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING}, /* transaction_timeout */
    {.prefix = "40", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING},    /* deadlock, or conflict with recovery */
    {.prefix = "53", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING},    /* out of disk, memory or connections */
    {.prefix = "55P03", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING}, /* lock_timeout */
    {.prefix = "57", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING},    /* cancelled, or shutting down */
    {.prefix = "58", .class = ERROR_TRANSIENT, .quoting = QUOTES_NOTHING},    /* I/O */

    /* A row is at fault. */
    {.prefix = "21",
     .class = ERROR_DATA,
     .quoting = QUOTES_VALUES,
     .summary = "there are several rows where one is expected"},
    {.prefix = "22", .class = ERROR_DATA, .quoting = QUOTES_VALUES, .summary = "a value is not valid"},
    {.prefix = "23502", .class = ERROR_DATA, .quoting = QUOTES_ROW, .summary = "a row violates a not-null constraint"},
    {.prefix = "23503", .class = ERROR_DATA, .quoting = QUOTES_VALUES, .summary = "a row violates a foreign key"},
    {.prefix = "23505", .class = ERROR_DATA, .quoting = QUOTES_VALUES, .summary = "a row violates a unique constraint"},
    {.prefix = "23514",
     .class = ERROR_DATA,
     .quoting = QUOTES_ROW,
     .summary = "a row violates a check or partition constraint"},
    {.prefix = "23", .class = ERROR_DATA, .quoting = QUOTES_VALUES, .summary = "a row violates a constraint"},
    {.prefix = "44", .class = ERROR_DATA, .quoting = QUOTES_ROW, .summary = "a row violates a view's check option"},
    {.prefix = "54000", .class = ERROR_DATA, .quoting = QUOTES_VALUES, .summary = "a value or a row is too large"},
    {.prefix = "P0001",
     .class = ERROR_DATA,
     .quoting = QUOTES_VALUES,
     .summary = "a trigger or a function raised an error"},

    /* The login was refused. */
    {.prefix = "28", .class = ERROR_AUTH, .quoting = QUOTES_NOTHING},

    /* These would only fail again. */
    {.prefix = "0A", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* not supported */
    {.prefix = "25", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* the transaction's state */
    {.prefix = "2B", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* dependent objects */
    {.prefix = "3D", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* no such database */
    {.prefix = "3F", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* no such schema */
    {.prefix = "42", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* syntax, names and privileges */
    {.prefix = "55", .class = ERROR_PERMANENT, .quoting = QUOTES_NOTHING}, /* an object's state */
    {.prefix = "", .class = ERROR_PERMANENT, .quoting = QUOTES_VALUES},
};

/* libpq gives no SQLSTATE for a refused login, so this one decision has to rest on the server's words. If the server
 * speaks another language, no pattern matches, and the login is merely retried. */
static const struct {
    const char *pattern;
    ErrorClass class;
} REFUSALS[] = {
    {.pattern = "too many (clients|connections)|connection slots are reserved|no more connections allowed",
     .class = ERROR_BUSY},
    {.pattern = "the database system is", .class = ERROR_BUSY}, /* starting up, shutting down, or in recovery */
    {.pattern = "authentication failed|no password supplied", .class = ERROR_AUTH},
    {.pattern = "does not exist|pg_hba\\.conf|permission denied for database", .class = ERROR_PERMANENT},
};

/* The fields of an error that hold names from the schema, and never values. */
static const struct {
    int code;
    const char *label;
} NAME_FIELDS[] = {
    {.code = PG_DIAG_TABLE_NAME, .label = "table"},
    {.code = PG_DIAG_COLUMN_NAME, .label = "column"},
    {.code = PG_DIAG_DATATYPE_NAME, .label = "type"},
    {.code = PG_DIAG_CONSTRAINT_NAME, .label = "constraint"},
};

/* Returns the class of the first of REFUSALS that matches. Any other failure of a connection may pass. */
static ErrorClass classify_connection_failure(const char *message)
{
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSALS); i++) {
        if (g_regex_match_simple(REFUSALS[i].pattern, message, G_REGEX_RAW, 0))
            return REFUSALS[i].class;
    }
    return ERROR_TRANSIENT;
}

void db_error_from_connection(const PGconn *connection, GError **error)
{
    const char *message = PQerrorMessage(connection);

    /* libpq's messages run over several indented lines, and ours are one line. */
    g_auto(GStrv) lines = g_regex_split_simple("\\s*\n\\s*", message, G_REGEX_RAW, 0);
    g_autofree char *line = g_strjoinv(" ", lines);
    g_strchomp(line);

    error_set(error, classify_connection_failure(message), "%s", line);
}

/* Returns the first of STATE_RULES that matches. The last one has an empty prefix, so the search always ends. */
static const StateRule *find_rule(const char *sqlstate)
{
    const StateRule *rule = STATE_RULES;
    while (!g_str_has_prefix(sqlstate, rule->prefix))
        rule++;
    return rule;
}

/* Whether the error comes from the function inside PostgreSQL that has this name. */
static bool comes_from(const PGresult *result, const char *function)
{
    return g_strcmp0(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION), function) == 0;
}

/* Whether the message or the detail of a failed result may have rows' values in it. */
static bool may_quote_data(const PGresult *result, const StateRule *rule)
{
    if (rule->quoting != QUOTES_NOTHING)
        return true;

    /* A user's trigger may RAISE any text under any SQLSTATE, so the code alone does not clear such an error.
     * exec_stmt_raise is the function inside PostgreSQL that carries out a RAISE. */
    bool was_raised = comes_from(result, "exec_stmt_raise");
    bool is_our_own = g_str_has_prefix(rule->prefix, "TM");
    return was_raised && !is_our_own;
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

static const char ENUM_HINT[] =
    "If the value is right, give the enum that label with ALTER TYPE: by RENAME VALUE if it "
    "has been renamed, and otherwise by ADD VALUE";

/* Returns the server's hint, or our own for a label that an enum lacks, for which the server has none; or NULL. */
static const char *find_hint(const PGresult *result)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (strcmp(sqlstate, SQLSTATE_INVALID_TEXT_REPRESENTATION) == 0 && comes_from(result, "enum_in"))
        return ENUM_HINT;
    return PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
}

/* Appends an error's detail and its hint, either of which may be NULL. A detail that is a whole row is left out. */
static void append_detail_and_hint(GString *message, const StateRule *rule, const char *detail, const char *hint)
{
    /* PostgreSQL ends a detail with a full stop, and a message without one. */
    const char *separator = ". ";
    if (detail && rule->quoting != QUOTES_ROW) {
        g_string_append_printf(message, "%s%s", separator, detail);
        separator = " ";
    }

    if (hint)
        g_string_append_printf(message, "%s%s", separator, hint);
}

/* Joins the server's message, its detail and its hint into one line. */
static char *build_message(const PGresult *result, const StateRule *rule)
{
    GString *message = g_string_new(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    if (rule->class == ERROR_DATA)
        append_copy_position(message, result);

    append_detail_and_hint(message, rule, PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL), find_hint(result));
    return g_string_free(message, false);
}

char *db_error_describe_caught(const char *sqlstate, const char *primary, const char *detail, const char *hint)
{
    /* PL/pgSQL does not say which function has raised an error. In another language, only the hint is lost. */
    if (!hint && g_str_has_prefix(primary, "invalid input value for enum"))
        hint = ENUM_HINT;

    GString *message = g_string_new(primary);
    append_detail_and_hint(message, find_rule(sqlstate), detail, hint);
    return g_string_free(message, false);
}

/* Says what went wrong with names from the schema only, as in: a row violates a unique constraint (table "orders",
 * constraint "orders_pkey", SQLSTATE 23505). */
static char *build_summary(const PGresult *result, const StateRule *rule)
{
    g_autoptr(GString) facts = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NAME_FIELDS); i++) {
        const char *name = PQresultErrorField(result, NAME_FIELDS[i].code);
        if (name)
            sql_append(facts, ", ", "%s \"%s\"", NAME_FIELDS[i].label, name);
    }
    sql_append(facts, ", ", "SQLSTATE %s", PQresultErrorField(result, PG_DIAG_SQLSTATE));

    if (!rule->summary)
        return g_strdup_printf("PostgreSQL reported an error (%s)", facts->str);
    return g_strdup_printf("%s (%s)", rule->summary, facts->str);
}

void db_error_from_result(const PGresult *result, GError **error)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const StateRule *rule = find_rule(sqlstate);

    g_autofree char *message = build_message(result, rule);
    error_set(error, rule->class, "%s", message);
    error_set_sqlstate(error, sqlstate);

    /* tidemark.lease_require_free() uses this field to name a collection that is running continuously. */
    const char *collection = PQresultErrorField(result, PG_DIAG_TABLE_NAME);
    if (rule->class == ERROR_LEASE_HELD && collection)
        error_set_object_name(error, collection);

    if (may_quote_data(result, rule)) {
        g_autofree char *summary = build_summary(result, rule);
        error_set_summary(error, summary);
    }
}

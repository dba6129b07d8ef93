#include "common/db/db_pins.h"

#include "common/db/sql.h"

enum { FIRST_VERSION_WITH_TRANSACTION_TIMEOUT = 170000 };

/* When a setting is pinned. */
typedef enum {
    PIN_ALWAYS,
    PIN_BEFORE_TRANSACTION,            /* not inside a caller's transaction, which may have set a value of its own */
    PIN_IF_TRANSACTION_TIMEOUT_EXISTS, /* from PostgreSQL 17 on */
    PIN_IF_CLIENT_CHECK_WORKS,         /* unless the server has refused it */
} PinCondition;

typedef struct {
    const char *name;
    const char *value;
    PinCondition condition;
} Pin;

static const Pin PINS[] = {
    /* The timeouts come first, so that none can strike while the rest are set. Tasks have deadlines of their own. */
    {.name = "statement_timeout", .value = "0"},
    {.name = "transaction_timeout", .value = "0", .condition = PIN_IF_TRANSACTION_TIMEOUT_EXISTS},
    {.name = "idle_session_timeout", .value = "0"},
    {.name = "idle_in_transaction_session_timeout", .value = "0", .condition = PIN_BEFORE_TRANSACTION},
    {.name = "lock_timeout", .value = "30s"},

    /* These decide how values are written and read as text. */
    {.name = "DateStyle", .value = "ISO, YMD"},
    {.name = "TimeZone", .value = "UTC"},
    {.name = "IntervalStyle", .value = "postgres"},
    {.name = "extra_float_digits", .value = "3"},
    {.name = "bytea_output", .value = "hex"},
    {.name = "lc_monetary", .value = "C"},
    {.name = "xmloption", .value = "content"},
    {.name = "array_nulls", .value = "on"},
    {.name = "standard_conforming_strings", .value = "on"},

    /* Each statement must see what was committed before it, as after a wait for a lock. */
    {.name = "default_transaction_isolation", .value = "read committed"},

    /* A query that a policy would filter then fails, and does not silently return fewer rows. */
    {.name = "row_security", .value = "off"},

    /* Compiling a statement that runs once costs more than it saves. */
    {.name = "jit", .value = "off"},

    /* A statement whose client has been killed then stops, and gives up its locks. */
    {.name = "client_connection_check_interval", .value = "1s", .condition = PIN_IF_CLIENT_CHECK_WORKS},
};

/* Settings that change what a statement means, but whose defaults are the administrator's to choose. Behind a pooler
 * they go back to those defaults, as does search_path, in case another client has left its own values behind. */
static const char *const RESET_SETTINGS[] = {
    "role",    "quote_all_identifiers",      "transform_null_equals", "timezone_abbreviations", "lc_numeric",
    "lc_time", "default_text_search_config",
};

static bool pin_applies(const Pin *pin, const DbServer *server, bool is_in_transaction)
{
    switch (pin->condition) {
    case PIN_BEFORE_TRANSACTION:
        return !is_in_transaction;
    case PIN_IF_TRANSACTION_TIMEOUT_EXISTS:
        return server->version >= FIRST_VERSION_WITH_TRANSACTION_TIMEOUT;
    case PIN_IF_CLIENT_CHECK_WORKS:
        return !server->refuses_client_check;
    case PIN_ALWAYS:
        break;
    }
    return true;
}

/* Returns the session's application_name as a string constant. */
static char *quote_application_name(const DbServer *server, const char *tag)
{
    if (!server->is_pooled)
        return sql_quote_literal(tag);

    g_autofree char *pooled_tag = g_strconcat(tag, DB_POOLED_TAG_SUFFIX, NULL);
    return sql_quote_literal(pooled_tag);
}

char *db_pins_for_session(const DbServer *server, const char *tag, bool is_in_transaction)
{
    /* The statement works out `is_pooled` in its FROM clause. That is passed to set_config() as its last argument,
     * which says whether the value ends with the transaction. */
    GString *sql = g_string_new("SELECT is_pooled");
    for (size_t i = 0; i < G_N_ELEMENTS(PINS); i++) {
        if (pin_applies(&PINS[i], server, is_in_transaction))
            g_string_append_printf(sql, ", set_config('%s', '%s', is_pooled)", PINS[i].name, PINS[i].value);
    }

    /* With "off", a crash could take back a commit. Any other level is the administrator's choice, and stays. */
    g_string_append(sql, ", CASE WHEN current_setting('synchronous_commit') = 'off' "
                         "THEN set_config('synchronous_commit', 'on', is_pooled) END");

    /* A tag without the suffix of a pooled session must not show behind a pooler, even for a moment. So the tag is set
     * only if the server's answer agrees with what was assumed in building it. */
    g_autofree char *name = quote_application_name(server, tag);
    g_string_append_printf(sql, ", CASE WHEN is_pooled = %s THEN set_config('application_name', %s, is_pooled) END",
                           sql_boolean(server->is_pooled), name);

    /* A pooler makes up the process id that it announces, since it has no one process to name. */
    g_string_append_printf(sql, " FROM (SELECT pg_backend_pid()::bigint <> %d) AS server (is_pooled)",
                           server->announced_pid);
    return g_string_free(sql, false);
}

char *db_pins_for_transaction(const DbServer *server, const char *tag)
{
    /* These statements go ahead of the BEGIN, so the caller has no transaction yet. */
    const bool is_in_transaction = false;

    GString *sql = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PINS); i++) {
        if (pin_applies(&PINS[i], server, is_in_transaction))
            g_string_append_printf(sql, "SET LOCAL %s = '%s';", PINS[i].name, PINS[i].value);
    }

    for (size_t i = 0; i < G_N_ELEMENTS(RESET_SETTINGS); i++)
        g_string_append_printf(sql, "SET LOCAL %s TO DEFAULT;", RESET_SETTINGS[i]);
    if (!server->url_sets_search_path)
        g_string_append(sql, "SET LOCAL search_path TO DEFAULT;");

    g_autofree char *name = quote_application_name(server, tag);
    g_string_append_printf(sql, "SET LOCAL application_name = %s;", name);
    g_string_append_printf(sql, "SET LOCAL synchronous_commit = '%s';", server->synchronous_commit);

    /* The transaction has already taken its modes from the defaults of the server session, so pinning those defaults
     * comes too late for it. */
    g_string_append(sql, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;");
    if (server->must_be_writable)
        g_string_append(sql, "SET TRANSACTION READ WRITE;");

    return g_string_free(sql, false);
}

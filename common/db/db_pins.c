#include "common/db/db_pins.h"

#include "common/db/db.h"
#include "common/db/sql.h"

enum { FIRST_VERSION_WITH_TRANSACTION_TIMEOUT = 170000 };

typedef enum {
    PIN_ALWAYS,
    PIN_BEFORE_TRANSACTION,
    PIN_IF_TRANSACTION_TIMEOUT_EXISTS,
    PIN_IF_CLIENT_CHECK_WORKS,
} PinCondition;

typedef struct {
    const char *name;
    const char *value;
    PinCondition condition;
} Pin;

/* The timeouts come first, so that none can strike while the rest are set. Tasks have deadlines of their own. */
static const Pin PINS[] = {
    {"statement_timeout", "0"},
    {"transaction_timeout", "0", PIN_IF_TRANSACTION_TIMEOUT_EXISTS},
    {"idle_session_timeout", "0"},
    {"idle_in_transaction_session_timeout", "0", PIN_BEFORE_TRANSACTION},
    {"lock_timeout", "30s"},
    {"DateStyle", "ISO, YMD"},
    {"TimeZone", "UTC"},
    {"IntervalStyle", "postgres"},
    {"extra_float_digits", "3"},
    {"bytea_output", "hex"},
    {"lc_monetary", "C"},
    {"xmloption", "content"},
    {"array_nulls", "on"},
    {"standard_conforming_strings", "on"},
    {"default_transaction_isolation", "read committed"},
    {"row_security", "off"},
    {"jit", "off"},
    {"client_connection_check_interval", "1s", PIN_IF_CLIENT_CHECK_WORKS},
};

/* Settings that change what a statement means, but whose defaults are the administrator's to choose. Behind a pooler
 * they go back to those defaults, as does search_path, in case another client has left its own values behind. */
static const char *const DEFAULTED[] = {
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

static char *quote_tag(const DbServer *server, const char *tag)
{
    g_autofree char *name = g_strconcat(tag, server->is_pooled ? DB_POOLED_TAG_SUFFIX : "", NULL);
    return sql_quote_literal(name);
}

char *db_pins_for_session(const DbServer *server, const char *tag, bool is_in_transaction)
{
    /* The last argument of set_config() says whether the value ends with the transaction. */
    GString *sql = g_string_new("SELECT is_pooled");
    for (size_t i = 0; i < G_N_ELEMENTS(PINS); i++)
        if (pin_applies(&PINS[i], server, is_in_transaction))
            g_string_append_printf(sql, ", set_config('%s', '%s', is_pooled)", PINS[i].name, PINS[i].value);

    g_string_append(sql, ", CASE WHEN current_setting('synchronous_commit') = 'off' "
                         "THEN set_config('synchronous_commit', 'on', is_pooled) END");

    /* A tag without the suffix of a pooled session must not show behind a pooler, even for a moment. */
    g_autofree char *name = quote_tag(server, tag);
    g_string_append_printf(sql, ", CASE WHEN is_pooled = %s THEN set_config('application_name', %s, is_pooled) END",
                           sql_boolean(server->is_pooled), name);

    /* A pooler makes up the process id that it announces, since it has no one process to name. */
    g_string_append_printf(sql, " FROM (SELECT pg_backend_pid()::bigint <> %d) AS server (is_pooled)",
                           server->announced_pid);
    return g_string_free(sql, false);
}

char *db_pins_for_transaction(const DbServer *server, const char *tag)
{
    GString *sql = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PINS); i++)
        if (pin_applies(&PINS[i], server, false))
            g_string_append_printf(sql, "SET LOCAL %s = '%s';", PINS[i].name, PINS[i].value);

    for (size_t i = 0; i < G_N_ELEMENTS(DEFAULTED); i++)
        g_string_append_printf(sql, "SET LOCAL %s TO DEFAULT;", DEFAULTED[i]);
    if (!server->url_sets_search_path)
        g_string_append(sql, "SET LOCAL search_path TO DEFAULT;");

    g_autofree char *name = quote_tag(server, tag);
    g_string_append_printf(sql, "SET LOCAL application_name = %s;", name);
    g_string_append_printf(sql, "SET LOCAL synchronous_commit = '%s';", server->synchronous_commit);

    /* The transaction has already taken its modes from the defaults of the server session. */
    g_string_append(sql, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;");
    if (server->must_be_writable)
        g_string_append(sql, "SET TRANSACTION READ WRITE;");

    return g_string_free(sql, false);
}

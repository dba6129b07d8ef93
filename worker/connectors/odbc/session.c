#include "worker/connectors/odbc/session.h"

#include <sql.h>
#include <sqlext.h>

#include "worker/connectors/odbc/column.h"
#include "worker/connectors/odbc/diagnostic.h"
#include "worker/connectors/odbc/parameter.h"
#include "worker/connectors/odbc/session.sql.h"
#include "worker/connectors/odbc/url.h"

enum {
    LOGIN_TIMEOUT_S = 15,
    MAX_PRODUCT_BYTES = 64,
    MAX_QUOTE_BYTES = 8,
    MAX_USER_BYTES = 256,
    FIRST_KNOWN_POSTGRESQL = 12,

    /* A value is got from the driver in pieces. */
    PIECE_BYTES = 32 * 1024,
    SQLITE_FIRST_PIECE_BYTES = 256,
    MAX_VALUE_MIB = 256,
    MAX_VALUE_BYTES = MAX_VALUE_MIB * 1024 * 1024,
};

/* Without these, SQLite's driver would hold a whole result in memory, create a database that is missing, and cut
 * integers to 32 bits. */
static const char SQLITE_ATTRIBUTES[] = ";StepAPI=1;NoCreat=1;BigInt=1";

struct Odbc {
    SQLHANDLE environment;
    SQLHANDLE connection;
    SQLHANDLE statement;         /* the one handle that runs every statement */
    GPtrArray *parameter_memory; /* the blocks that the statement's parameters point at */
    Dialect dialect;
    char product[MAX_PRODUCT_BYTES];
    char quote[MAX_QUOTE_BYTES]; /* for identifiers; a space if the database has none */
};

/* Returns true if `outcome`, of a call on the session's connection, is a success. Otherwise sets the driver's error. */
static bool check_connection(const Odbc *odbc, SQLRETURN outcome, GError **error)
{
    return odbc_diagnostic_check(outcome, SQL_HANDLE_DBC, odbc->connection, odbc->dialect, error);
}

/* Returns true if `outcome`, of a call on the session's statement, is a success. Otherwise sets the driver's error. */
static bool check_statement(const Odbc *odbc, SQLRETURN outcome, GError **error)
{
    return odbc_diagnostic_check(outcome, SQL_HANDLE_STMT, odbc->statement, odbc->dialect, error);
}

static bool connect_to_database(Odbc *odbc, const char *url, GError **error)
{
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &odbc->environment);
    SQLSetEnvAttr(odbc->environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    SQLAllocHandle(SQL_HANDLE_DBC, odbc->environment, &odbc->connection);
    SQLSetConnectAttr(odbc->connection, SQL_ATTR_LOGIN_TIMEOUT, GINT_TO_POINTER(LOGIN_TIMEOUT_S), 0);

    /* The database says what it is only once it is connected, so SQLite must be guessed from the driver's name. */
    g_autoptr(GString) full_url = g_string_new(url);
    if (g_regex_match_simple("sqlite", url, G_REGEX_CASELESS, 0))
        g_string_append(full_url, SQLITE_ATTRIBUTES);

    SQLRETURN outcome =
        SQLDriverConnect(odbc->connection, NULL, (SQLCHAR *)full_url->str, SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT);
    return check_connection(odbc, outcome, error);
}

static int64_t find_major_version(const Odbc *odbc)
{
    char version[MAX_PRODUCT_BYTES] = "";
    SQLGetInfo(odbc->connection, SQL_DBMS_VER, version, sizeof version, NULL);
    return g_ascii_strtoll(version, NULL, 10);
}

static Dialect find_dialect(const Odbc *odbc)
{
    const char *product = odbc->product;
    if (g_str_has_prefix(product, "MariaDB") || g_str_has_prefix(product, "MySQL"))
        return DIALECT_MYSQL;
    if (g_str_has_prefix(product, "SQLite"))
        return DIALECT_SQLITE;

    /* Some other databases call themselves an old PostgreSQL, and lack much of its catalog. */
    if (g_str_has_prefix(product, "PostgreSQL") && find_major_version(odbc) >= FIRST_KNOWN_POSTGRESQL)
        return DIALECT_POSTGRESQL;
    return DIALECT_OTHER;
}

Odbc *odbc_open(const char *url, GError **error)
{
    if (!odbc_url_check_allowed(url, error))
        return NULL;

    g_autoptr(Odbc) odbc = g_new(Odbc, 1);
    *odbc = (Odbc){.dialect = DIALECT_UNKNOWN, .parameter_memory = g_ptr_array_new_with_free_func(g_free)};
    if (!connect_to_database(odbc, url, error))
        return NULL;

    SQLGetInfo(odbc->connection, SQL_DBMS_NAME, odbc->product, sizeof odbc->product, NULL);
    SQLGetInfo(odbc->connection, SQL_IDENTIFIER_QUOTE_CHAR, odbc->quote, sizeof odbc->quote, NULL);
    SQLAllocHandle(SQL_HANDLE_STMT, odbc->connection, &odbc->statement);
    odbc->dialect = find_dialect(odbc);

    if (odbc->dialect == DIALECT_MYSQL) {
        if (!odbc_run(odbc, SQL_MYSQL_PIN_SETTINGS, NULL, error))
            return NULL;
    }
    return g_steal_pointer(&odbc);
}

void odbc_free(Odbc *odbc)
{
    if (odbc->statement)
        SQLFreeHandle(SQL_HANDLE_STMT, odbc->statement);
    g_ptr_array_unref(odbc->parameter_memory);

    SQLEndTran(SQL_HANDLE_DBC, odbc->connection, SQL_ROLLBACK);
    SQLDisconnect(odbc->connection);
    SQLFreeHandle(SQL_HANDLE_DBC, odbc->connection);
    SQLFreeHandle(SQL_HANDLE_ENV, odbc->environment);
    g_free(odbc);
}

const char *odbc_product(const Odbc *odbc)
{
    return odbc->product;
}

Dialect odbc_dialect(const Odbc *odbc)
{
    return odbc->dialect;
}

char *odbc_user_name(const Odbc *odbc)
{
    char name[MAX_USER_BYTES] = "";
    SQLGetInfo(odbc->connection, SQL_USER_NAME, name, sizeof name, NULL);
    return g_strdup(name);
}

char *odbc_quote_name(const Odbc *odbc, const char *name)
{
    /* A driver that names no quote character gets the standard one. */
    bool has_own_quote = odbc->quote[0] > ' ';
    const char *quote = has_own_quote ? odbc->quote : "\"";

    g_autofree char *doubled_quote = g_strconcat(quote, quote, NULL);
    g_autoptr(GString) escaped = g_string_new(name);
    g_string_replace(escaped, quote, doubled_quote, 0);
    return g_strconcat(quote, escaped->str, quote, NULL);
}

/* Drops the current result and its parameters, so that the statement handle can be used again. */
static void reset_statement(Odbc *odbc)
{
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    SQLFreeStmt(odbc->statement, SQL_RESET_PARAMS);
    g_ptr_array_set_size(odbc->parameter_memory, 0);
}

bool odbc_run(Odbc *odbc, const char *sql, const json_t *parameters, GError **error)
{
    reset_statement(odbc);

    json_each (parameter, parameters) {
        SQLUSMALLINT number = (SQLUSMALLINT)(parameter_index + 1);
        SQLRETURN bound = odbc_parameter_bind(odbc->statement, number, parameter, odbc->parameter_memory);
        if (!check_statement(odbc, bound, error))
            return false;
    }

    SQLRETURN outcome = SQLExecDirect(odbc->statement, (SQLCHAR *)sql, SQL_NTS);
    return check_statement(odbc, outcome, error);
}

/* A name as ODBC's catalog functions take it. When zeroed, it stands for no name. */
typedef struct {
    SQLCHAR *text;
    SQLSMALLINT size;
} NameArgument;

static NameArgument name_argument(const char *name)
{
    if (!name)
        return (NameArgument){0};
    return (NameArgument){.text = (SQLCHAR *)name, .size = SQL_NTS};
}

static bool uses_schemas(const Odbc *odbc)
{
    SQLUINTEGER usage = 0;
    SQLGetInfo(odbc->connection, SQL_SCHEMA_USAGE, &usage, sizeof usage, NULL);
    return usage != 0;
}

bool odbc_list(Odbc *odbc, CatalogListing listing, const char *schema, const char *table, GError **error)
{
    /* A database that has no schemas, such as MySQL, qualifies a table by what ODBC calls its catalog. */
    NameArgument catalog = {0};
    NameArgument owner = {0};
    if (uses_schemas(odbc))
        owner = name_argument(schema);
    else
        catalog = name_argument(schema);
    NameArgument name = name_argument(table);

    reset_statement(odbc);
    SQLHSTMT statement = odbc->statement;
    SQLRETURN outcome = SQL_ERROR;
    switch (listing) {
    case LISTING_TABLES:
        outcome =
            SQLTables(statement, catalog.text, catalog.size, owner.text, owner.size, name.text, name.size, NULL, 0);
        break;
    case LISTING_COLUMNS:
        outcome =
            SQLColumns(statement, catalog.text, catalog.size, owner.text, owner.size, name.text, name.size, NULL, 0);
        break;
    case LISTING_PRIMARY_KEY:
        outcome = SQLPrimaryKeys(statement, catalog.text, catalog.size, owner.text, owner.size, name.text, name.size);
        break;
    case LISTING_UNIQUE_INDEXES:
        outcome = SQLStatistics(statement, catalog.text, catalog.size, owner.text, owner.size, name.text, name.size,
                                SQL_INDEX_UNIQUE, SQL_QUICK);
        break;
    }
    return check_statement(odbc, outcome, error);
}

bool odbc_list_all(Odbc *odbc, CatalogListing listing, GError **error)
{
    const char *any_schema = uses_schemas(odbc) ? "%" : NULL;
    return odbc_list(odbc, listing, any_schema, "%", error);
}

void odbc_begin(Odbc *odbc)
{
    SQLSetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0);
}

bool odbc_commit(Odbc *odbc, GError **error)
{
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    SQLRETURN outcome = SQLEndTran(SQL_HANDLE_DBC, odbc->connection, SQL_COMMIT);
    return check_connection(odbc, outcome, error);
}

/* Sets `*count` to the number of columns in the current result. */
static bool count_columns(Odbc *odbc, size_t *count, GError **error)
{
    SQLSMALLINT counted = 0;
    SQLRETURN outcome = SQLNumResultCols(odbc->statement, &counted);
    *count = (size_t)counted;
    return check_statement(odbc, outcome, error);
}

GPtrArray *odbc_describe(Odbc *odbc, GError **error)
{
    size_t count;
    if (!count_columns(odbc, &count, error))
        return NULL;

    GPtrArray *columns = g_ptr_array_new_with_free_func(odbc_column_free);
    for (size_t number = 1; number <= count; number++)
        g_ptr_array_add(columns, odbc_column_describe(odbc->statement, (SQLUSMALLINT)number));
    return columns;
}

bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error)
{
    SQLRETURN outcome = SQLFetch(odbc->statement);
    *has_row = SQL_SUCCEEDED(outcome);
    return check_statement(odbc, outcome, error);
}

/* A driver gives a long value in pieces, one for each call of SQLGetData(). Each call succeeds, and reports how much of
 * the value was left before it, or SQL_NO_TOTAL if that is more than fits and the driver does not know how much. */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error)
{
    SQLUSMALLINT number = (SQLUSMALLINT)(column + 1);

    /* The driver ends each piece of a text with a NUL, for which a GString always has a spare byte. */
    SQLSMALLINT c_type = SQL_C_CHAR;
    size_t terminator_size = 1;
    if (as_bytes) {
        c_type = SQL_C_BINARY;
        terminator_size = 0;
    }

    /* SQLite's driver pads the whole buffer with zeros, which for a short value is most of the work. */
    size_t piece_size = odbc->dialect == DIALECT_SQLITE ? SQLITE_FIRST_PIECE_BYTES : PIECE_BYTES;

    g_string_truncate(value, 0);
    bool has_more = true;
    while (has_more) {
        size_t piece_start = value->len;
        g_string_set_size(value, piece_start + piece_size);
        SQLLEN remaining = 0;
        SQLRETURN outcome = SQLGetData(odbc->statement, number, c_type, value->str + piece_start,
                                       (SQLLEN)(piece_size + terminator_size), &remaining);
        if (!check_statement(odbc, outcome, error))
            return false;

        *is_null = remaining == SQL_NULL_DATA;
        if (*is_null || outcome == SQL_NO_DATA)
            remaining = 0;

        /* Only the last piece leaves some of its room unused. */
        has_more = remaining == SQL_NO_TOTAL || remaining > (SQLLEN)piece_size;
        if (!has_more)
            g_string_truncate(value, piece_start + (size_t)remaining);
        if (value->len > MAX_VALUE_BYTES)
            return fail(error, ERROR_DATA, "a value is over the limit of %d MiB", MAX_VALUE_MIB);

        /* Each further piece doubles the value, so that a large one takes few calls. */
        piece_size = MAX(value->len, PIECE_BYTES);
    }
    return true;
}

/* Returns the fetched row as a new array of cells, in the form that odbc_collect() gives. */
static json_t *collect_cells(Odbc *odbc, size_t column_count, GError **error)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    json_auto_t *cells = json_array();
    for (size_t column = 0; column < column_count; column++) {
        bool is_null;
        if (!odbc_get(odbc, column, false, buffer, &is_null, error))
            return NULL;

        if (is_null || !g_utf8_validate_len(buffer->str, buffer->len, NULL))
            json_array_append_new(cells, json_null());
        else
            json_array_append_new(cells, json_string(buffer->str));
    }
    return g_steal_pointer(&cells);
}

bool odbc_fetch_cells(Odbc *odbc, json_t **cells, GError **error)
{
    *cells = NULL;
    bool has_row;
    if (!odbc_fetch(odbc, &has_row, error))
        return false;
    if (!has_row)
        return true;

    size_t column_count;
    if (!count_columns(odbc, &column_count, error))
        return false;

    *cells = collect_cells(odbc, column_count, error);
    return *cells != NULL;
}

json_t *odbc_collect(Odbc *odbc, GError **error)
{
    json_auto_t *rows = json_array();
    for (;;) {
        json_t *cells;
        if (!odbc_fetch_cells(odbc, &cells, error))
            return NULL;
        if (!cells)
            return g_steal_pointer(&rows);
        json_array_append_new(rows, cells);
    }
}

json_t *odbc_query(Odbc *odbc, const char *sql, const json_t *parameters, GError **error)
{
    if (!odbc_run(odbc, sql, parameters, error))
        return NULL;
    return odbc_collect(odbc, error);
}

bool odbc_query_value(Odbc *odbc, const char *sql, const json_t *parameters, char **value, GError **error)
{
    *value = NULL;
    json_auto_t *rows = odbc_query(odbc, sql, parameters, error);
    if (!rows)
        return false;

    const json_t *first_cells = json_array_get(rows, 0);
    *value = g_strdup(odbc_cell(first_cells, 0));
    return true;
}

const char *odbc_cell(const json_t *cells, size_t column)
{
    return json_string_value(json_array_get(cells, column));
}

bool odbc_cell_is_true(const json_t *cells, size_t column)
{
    return g_strcmp0(odbc_cell(cells, column), "1") == 0;
}

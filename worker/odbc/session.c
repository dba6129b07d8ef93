#include "worker/odbc/session.h"

#include <limits.h>
#include <odbcinst.h>
#include <sodium.h>
#include <sql.h>
#include <sqlext.h>

#include "common/error.h"
#include "common/setting.h"
#include "common/sql.h"
#include "worker/premises.h"

enum { LOGIN_TIMEOUT_S = 15, PIECE_BYTES = 32 * 1024, MAX_VALUE_BYTES = 256 << 20, MAX_TIME_DIGITS = 6 };

static const char MYSQL_PRELUDE[] = "SET character_set_client = utf8mb4, character_set_connection = utf8mb4, "
                                    "character_set_results = utf8mb4, time_zone = '+00:00'";

struct Odbc {
    SQLHANDLE environment, connection, statement;
    GPtrArray *bound; /* what the statement's parameters point at */
    char product[64], quote[8];
};

/* Drivers say HY000 for much that is a row's fault, or that passes, such as a lock or a lost connection. */
static ErrorClass classify(const char *state, const char *message)
{
    const GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_RAW;
    if (g_str_has_prefix(state, "28"))
        return ERROR_AUTH;
    if (g_regex_match_simple("^(2[23]|01000)", state, 0, 0) ||
        g_regex_match_simple("constraint.* failed|datatype mismatch", message, flags, 0))
        return ERROR_DATA;
    if (g_regex_match_simple("^(08|40|70|HYT)", state, 0, 0) ||
        g_regex_match_simple("lock|busy|connect|gone away", message, flags, 0))
        return ERROR_TRANSIENT;
    return ERROR_PERMANENT;
}

static bool check(SQLRETURN outcome, SQLSMALLINT type, SQLHANDLE handle, GError **error)
{
    if (SQL_SUCCEEDED(outcome) || outcome == SQL_NO_DATA)
        return true;
    char state[SQL_SQLSTATE_SIZE + 1] = "", message[SQL_MAX_MESSAGE_LENGTH] = "the driver gave no reason";
    SQLGetDiagRec(type, handle, 1, (SQLCHAR *)state, &(SQLINTEGER){0}, (SQLCHAR *)message, sizeof message,
                  &(SQLSMALLINT){0});
    return fail(error, classify(state, message), "%s (%s)", message, state);
}

static bool check_statement(const Odbc *odbc, SQLRETURN outcome, GError **error)
{
    return check(outcome, SQL_HANDLE_STMT, odbc->statement, error);
}

json_t *odbc_parse_url(const char *url)
{
    json_t *attributes = json_object();
    g_autoptr(GRegex) pair = g_regex_new("\\s*([^=;]+?)\\s*=\\s*(?:\\{((?:[^}]|\\}\\})*)\\}|([^;]*))", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pair, url, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        g_autofree char *key = g_ascii_strup(groups[1], -1);
        json_object_set_new(attributes, json_get(attributes, key) ? "REPEATED" : key,
                            json_string(groups[3] ?: groups[2]));
    }
    return attributes;
}

/* A driver may be named by its path, and some take plug-ins or open files. Through RPC, that would be a shell. */
static bool check_premises(const char *url, GError **error)
{
    json_auto_t *attributes = odbc_parse_url(url);
    json_each_member (key, value, g_getenv(PREMISES_BASE) ? NULL : attributes) {
        char library[PATH_MAX] = "";
        if (strcmp(key, "DRIVER") == 0)
            SQLGetPrivateProfileString(json_string_value(value), "Driver", "", library, sizeof library, "ODBCINST.INI");
        if (strcmp(key, "DRIVER") == 0 ? !*library
                                       : g_regex_match_simple("FILE|LOADEXT|PLUGIN|REPEATED|TRACE|LOG", key, 0, 0))
            return fail_setting(
                error, "source",
                "has a url whose %s a cluster's worker does not take. Name a driver of odbcinst.ini, or a DSN", key);
        bool is_file = strcmp(key, "DATABASE") == 0 && (strpbrk(json_string_value(value), "/:") ||
                                                        g_file_test(json_string_value(value), G_FILE_TEST_EXISTS));
        g_autofree char *path = is_file ? premises_find_path(json_string_value(value), "source", error) : NULL;
        if (is_file && (!path || *json_string_value(value) != '/'))
            return path && fail_setting(error, "source", "has a url whose Database must be an absolute path");
    }
    return true;
}

Odbc *odbc_open(const char *url, GError **error)
{
    if (!check_premises(url, error))
        return NULL;
    g_autoptr(Odbc) odbc = g_new0(Odbc, 1);
    SQLAllocHandle(SQL_HANDLE_ENV, NULL, &odbc->environment);
    SQLSetEnvAttr(odbc->environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    SQLAllocHandle(SQL_HANDLE_DBC, odbc->environment, &odbc->connection);
    SQLSetConnectAttr(odbc->connection, SQL_ATTR_LOGIN_TIMEOUT, GINT_TO_POINTER(LOGIN_TIMEOUT_S), 0);
    /* SQLite's driver would otherwise hold a whole result, make a database that is missing, and cut integers to 32
     * bits. */
    g_autofree char *whole = g_strconcat(
        url, g_regex_match_simple("sqlite", url, G_REGEX_CASELESS, 0) ? ";StepAPI=1;NoCreat=1;BigInt=1" : "", NULL);
    if (!check(SQLDriverConnect(odbc->connection, NULL, (SQLCHAR *)whole, SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT),
               SQL_HANDLE_DBC, odbc->connection, error))
        return NULL;
    SQLGetInfo(odbc->connection, SQL_DBMS_NAME, odbc->product, sizeof odbc->product, NULL);
    SQLGetInfo(odbc->connection, SQL_IDENTIFIER_QUOTE_CHAR, odbc->quote, sizeof odbc->quote, NULL);
    SQLAllocHandle(SQL_HANDLE_STMT, odbc->connection, &odbc->statement);
    bool is_mysql = g_regex_match_simple("^(MariaDB|MySQL)", odbc->product, 0, 0);
    return !is_mysql || odbc_run(odbc, MYSQL_PRELUDE, NULL, error) ? g_steal_pointer(&odbc) : NULL;
}

void odbc_free(Odbc *odbc)
{
    if (odbc->statement)
        SQLFreeHandle(SQL_HANDLE_STMT, odbc->statement);
    g_clear_pointer(&odbc->bound, g_ptr_array_unref);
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

char *odbc_quote_name(const Odbc *odbc, const char *name)
{
    const char *quote = *odbc->quote > ' ' ? odbc->quote : "\"";
    g_auto(GStrv) parts = g_strsplit(name, quote, -1);
    g_autofree char *doubled = g_strconcat(quote, quote, NULL);
    g_autofree char *inner = g_strjoinv(doubled, parts);
    return g_strconcat(quote, inner, quote, NULL);
}

bool odbc_run(Odbc *odbc, const char *sql, const json_t *texts, GError **error)
{
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    SQLFreeStmt(odbc->statement, SQL_RESET_PARAMS);
    g_autofree SQLLEN *sizes = g_new(SQLLEN, json_array_size(texts) + 1);
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(g_free);
    json_each (text, texts) {
        const json_t *hex = json_array_get(text, 0);
        size_t size = json_string_length(hex) / 2 ?: json_string_length(text);
        g_ptr_array_add(buffers, hex ? g_malloc(size + 1) : g_strdup(json_string_value(text) ?: ""));
        if (hex)
            sodium_hex2bin(buffers->pdata[text_index], size, json_string_value(hex), 2 * size, NULL, NULL, NULL);
        sizes[text_index] = json_is_null(text) ? SQL_NULL_DATA : (SQLLEN)size;
        SQLBindParameter(odbc->statement, (SQLUSMALLINT)(text_index + 1), SQL_PARAM_INPUT,
                         hex ? SQL_C_BINARY : SQL_C_CHAR, hex ? SQL_VARBINARY : SQL_VARCHAR, MAX(size, 1), 0,
                         buffers->pdata[text_index], (SQLLEN)size, &sizes[text_index]);
    }
    g_ptr_array_add(buffers, g_steal_pointer(&sizes));
    g_clear_pointer(&odbc->bound, g_ptr_array_unref);
    odbc->bound = g_steal_pointer(&buffers);
    return check_statement(odbc, SQLExecDirect(odbc->statement, (SQLCHAR *)sql, SQL_NTS), error);
}

void odbc_begin(Odbc *odbc)
{
    SQLSetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0);
}

bool odbc_commit(Odbc *odbc, GError **error)
{
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    return check(SQLEndTran(SQL_HANDLE_DBC, odbc->connection, SQL_COMMIT), SQL_HANDLE_DBC, odbc->connection, error);
}

char *odbc_find_table(Odbc *odbc, const char *given, json_t *key, GError **error)
{
    enum { COLUMN_NAME = 3 };
    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    if (!sql_split_table(given, &schema, &table)) {
        error_set_setting(error, "table", "must be name or schema.name");
        return NULL;
    }
    SQLUINTEGER schema_usage = 0;
    SQLGetInfo(odbc->connection, SQL_SCHEMA_USAGE, &schema_usage, sizeof schema_usage, NULL);
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    SQLCHAR *catalog = (SQLCHAR *)(schema_usage ? NULL : schema), *owner = (SQLCHAR *)(schema_usage ? schema : NULL);
    if (SQL_SUCCEEDED(SQLPrimaryKeys(odbc->statement, catalog, catalog ? SQL_NTS : 0, owner, owner ? SQL_NTS : 0,
                                     (SQLCHAR *)table, SQL_NTS))) {
        json_auto_t *columns = odbc_collect(odbc, COLUMN_NAME, NULL);
        json_array_extend(key, columns);
    }
    g_autofree char *quoted_schema = schema ? odbc_quote_name(odbc, schema) : NULL;
    g_autofree char *quoted = odbc_quote_name(odbc, table);
    return g_strconcat(quoted_schema ?: "", schema ? "." : "", quoted, NULL);
}

static const struct {
    SQLSMALLINT code;
    const char *type;
} TYPES[] = {
    {SQL_TINYINT, "bigint"},      {SQL_SMALLINT, "bigint"},        {SQL_INTEGER, "bigint"},
    {SQL_BIGINT, "bigint"},       {SQL_DECIMAL, "numeric"},        {SQL_NUMERIC, "numeric"},
    {SQL_REAL, "real"},           {SQL_FLOAT, "double precision"}, {SQL_DOUBLE, "double precision"},
    {SQL_BIT, "boolean"},         {SQL_TYPE_DATE, "date"},         {SQL_TYPE_TIMESTAMP, "timestamp"},
    {SQL_GUID, "uuid"},           {SQL_BINARY, "bytea"},           {SQL_VARBINARY, "bytea"},
    {SQL_LONGVARBINARY, "bytea"},
};

json_t *odbc_describe(Odbc *odbc, GError **error)
{
    SQLSMALLINT count = 0;
    if (!check_statement(odbc, SQLNumResultCols(odbc->statement, &count), error))
        return NULL;
    json_t *columns = json_array();
    for (int number = 1; number <= count; number++) {
        char name[1024] = "";
        SQLSMALLINT code = 0, digits = 0;
        SQLLEN is_unsigned = 0;
        SQLDescribeCol(odbc->statement, (SQLUSMALLINT)number, (SQLCHAR *)name, sizeof name, NULL, &code, NULL, &digits,
                       NULL);
        SQLColAttribute(odbc->statement, (SQLUSMALLINT)number, SQL_DESC_UNSIGNED, NULL, 0, NULL, &is_unsigned);
        const char *type = "text";
        for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
            type = TYPES[i].code == code ? TYPES[i].type : type;
        if ((code == SQL_BIGINT && is_unsigned) || (code == SQL_TYPE_TIMESTAMP && digits > MAX_TIME_DIGITS))
            type = code == SQL_BIGINT ? "numeric" : "text";
        char declared[32] = ""; /* which SQLite's driver takes for a float, or for text */
        SQLColAttribute(odbc->statement, (SQLUSMALLINT)number, SQL_DESC_TYPE_NAME, declared, sizeof declared, NULL,
                        NULL);
        type = g_regex_match_simple("^(numeric|decimal)\\b", declared, G_REGEX_CASELESS | G_REGEX_RAW, 0) ? "numeric"
                                                                                                          : type;
        g_autofree char *valid = g_utf8_make_valid(name, -1);
        json_array_append_new(columns, json_pack("{ss ss sb si}", "name", valid, "type", type, "is_varchar",
                                                 code == SQL_VARCHAR || code == SQL_WVARCHAR, "scale",
                                                 code == SQL_TYPE_TIME || code == SQL_TYPE_TIMESTAMP ||
                                                         g_strv_contains(SETTING_CHOICES("bigint", "numeric"), type)
                                                     ? digits
                                                     : -1));
    }
    return columns;
}

bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error)
{
    SQLRETURN outcome = SQLFetch(odbc->statement);
    *has_row = SQL_SUCCEEDED(outcome);
    return check_statement(odbc, outcome, error);
}

/* A value that does not fit comes as a success, with a length that may be unknown. */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error)
{
    g_string_truncate(value, 0);
    *is_null = false;
    for (bool has_more = true; has_more;) {
        size_t before = value->len, room = MAX(before, PIECE_BYTES);
        SQLLEN length = 0;
        SQLRETURN outcome =
            SQLGetData(odbc->statement, (SQLUSMALLINT)(column + 1), as_bytes ? SQL_C_BINARY : SQL_C_CHAR,
                       g_string_set_size(value, before + room)->str + before, (SQLLEN)(room + !as_bytes), &length);
        if (!check_statement(odbc, outcome, error))
            return false;
        *is_null = length == SQL_NULL_DATA;
        has_more = outcome != SQL_NO_DATA && (length == SQL_NO_TOTAL || length > (SQLLEN)room);
        g_string_truncate(value, before + (has_more ? room : outcome == SQL_NO_DATA ? 0 : (size_t)MAX(length, 0)));
        if (value->len > MAX_VALUE_BYTES)
            return fail(error, ERROR_DATA, "a value is over the limit of %d MiB", MAX_VALUE_BYTES >> 20);
    }
    return true;
}

json_t *odbc_collect(Odbc *odbc, size_t column, GError **error)
{
    json_auto_t *values = json_array();
    g_autoptr(GString) value = g_string_new(NULL);
    for (bool has_row, is_null;
         odbc_fetch(odbc, &has_row, error) && (!has_row || odbc_get(odbc, column, false, value, &is_null, error));) {
        if (!has_row)
            return g_steal_pointer(&values);
        json_array_append_new(values, is_null ? json_null() : json_string(value->str));
    }
    return NULL;
}

#include "worker/connectors/odbc/session.h"

#include <limits.h>
#include <odbcinst.h>
#include <sodium.h>
#include <sql.h>
#include <sqlext.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/watermark.h"
#include "common/config/setting.h"
#include "worker/connectors/odbc/diagnostic.h"
#include "worker/connectors/odbc/session.sql.h"
#include "worker/host/allowed_paths.h"

enum {
    LOGIN_TIMEOUT_S = 15,
    SMALL_PIECE_BYTES = 256,
    PIECE_BYTES = 32 * 1024,
    MAX_VALUE_BYTES = 256 << 20,
    MAX_TIME_DIGITS = 6
};

struct Odbc {
    SQLHANDLE environment, connection, statement;
    GPtrArray *bound; /* what the statement's parameters point at */
    char product[64], quote[8];
    Dialect dialect;
};

static bool check_statement(const Odbc *odbc, SQLRETURN outcome, GError **error)
{
    return odbc_diagnostic_check(outcome, SQL_HANDLE_STMT, odbc->statement, odbc->dialect, error);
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
        g_autofree char *path = is_file ? allowed_path_resolve(json_string_value(value), "source", error) : NULL;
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
    SQLRETURN outcome =
        SQLDriverConnect(odbc->connection, NULL, (SQLCHAR *)whole, SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT);
    if (!odbc_diagnostic_check(outcome, SQL_HANDLE_DBC, odbc->connection, DIALECT_UNKNOWN, error))
        return NULL;
    SQLGetInfo(odbc->connection, SQL_DBMS_NAME, odbc->product, sizeof odbc->product, NULL);
    SQLGetInfo(odbc->connection, SQL_IDENTIFIER_QUOTE_CHAR, odbc->quote, sizeof odbc->quote, NULL);
    SQLAllocHandle(SQL_HANDLE_STMT, odbc->connection, &odbc->statement);

    odbc->dialect = DIALECT_OTHER;
    if (g_str_has_prefix(odbc->product, "MariaDB") || g_str_has_prefix(odbc->product, "MySQL"))
        odbc->dialect = DIALECT_MYSQL;
    else if (g_str_has_prefix(odbc->product, "SQLite"))
        odbc->dialect = DIALECT_SQLITE;

    if (odbc->dialect == DIALECT_MYSQL && !odbc_run(odbc, SQL_MYSQL_PRELUDE, NULL, error))
        return NULL;
    return g_steal_pointer(&odbc);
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

Dialect odbc_dialect(const Odbc *odbc)
{
    return odbc->dialect;
}

char *odbc_quote_name(const Odbc *odbc, const char *name)
{
    const char *quote = *odbc->quote > ' ' ? odbc->quote : "\"";
    g_auto(GStrv) parts = g_strsplit(name, quote, -1);
    g_autofree char *doubled = g_strconcat(quote, quote, NULL);
    g_autofree char *inner = g_strjoinv(doubled, parts);
    return g_strconcat(quote, inner, quote, NULL);
}

json_t *odbc_time_parameter(const char *text)
{
    static const char SHAPE[] = "^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d(:[0-5]\\d(\\.\\d{1,9})?)?)?\\z";
    if (!g_regex_match_simple(SHAPE, text, G_REGEX_RAW, 0))
        return NULL;
    g_autoptr(GDateTime) time = watermark_parse_time(text);
    return time ? json_pack("{ss}", "time", text) : NULL;
}

/* Zeroed memory that lasts until the next statement. */
static void *allocate_bound(Odbc *odbc, size_t size)
{
    void *memory = g_malloc0(size);
    g_ptr_array_add(odbc->bound, memory);
    return memory;
}

static SQLRETURN bind_time(Odbc *odbc, SQLUSMALLINT number, const char *text)
{
    enum { DATE_LENGTH = 10, SECONDS_LENGTH = 19, FRACTION_DIGITS = 9 };
    g_autofree char *seconds = g_strndup(text, SECONDS_LENGTH);
    g_autoptr(GDateTime) time = watermark_parse_time(seconds);
    SQL_DATE_STRUCT day = {.year = (SQLSMALLINT)g_date_time_get_year(time),
                           .month = (SQLUSMALLINT)g_date_time_get_month(time),
                           .day = (SQLUSMALLINT)g_date_time_get_day_of_month(time)};
    if (strlen(text) == DATE_LENGTH) {
        SQL_DATE_STRUCT *date = allocate_bound(odbc, sizeof *date);
        *date = day;
        return SQLBindParameter(odbc->statement, number, SQL_PARAM_INPUT, SQL_C_TYPE_DATE, SQL_TYPE_DATE, DATE_LENGTH,
                                0, date, sizeof *date, NULL);
    }

    const char *point = strchr(text, '.');
    const char *fraction = point ? point + 1 : "";
    size_t digits = strlen(fraction);
    SQLUINTEGER nanoseconds = 0;
    for (size_t i = 0; i < FRACTION_DIGITS; i++)
        nanoseconds = 10 * nanoseconds + (SQLUINTEGER)(i < digits ? fraction[i] - '0' : 0);

    SQL_TIMESTAMP_STRUCT *stamp = allocate_bound(odbc, sizeof *stamp);
    *stamp = (SQL_TIMESTAMP_STRUCT){.year = day.year,
                                    .month = day.month,
                                    .day = day.day,
                                    .hour = (SQLUSMALLINT)g_date_time_get_hour(time),
                                    .minute = (SQLUSMALLINT)g_date_time_get_minute(time),
                                    .second = (SQLUSMALLINT)g_date_time_get_second(time),
                                    .fraction = nanoseconds};
    return SQLBindParameter(odbc->statement, number, SQL_PARAM_INPUT, SQL_C_TYPE_TIMESTAMP, SQL_TYPE_TIMESTAMP,
                            MAX(strlen(text), SECONDS_LENGTH), (SQLSMALLINT)digits, stamp, sizeof *stamp, NULL);
}

static SQLRETURN bind_value(Odbc *odbc, SQLUSMALLINT number, const json_t *value)
{
    if (json_get(value, "time"))
        return bind_time(odbc, number, json_text(value, "time"));

    const json_t *hex = json_array_get(value, 0);
    size_t size = hex ? json_string_length(hex) / 2 : json_string_length(value);
    unsigned char *bytes = allocate_bound(odbc, size + 1);
    if (hex)
        sodium_hex2bin(bytes, size, json_string_value(hex), 2 * size, NULL, NULL, NULL);
    else if (size)
        memcpy(bytes, json_string_value(value), size);

    SQLLEN *length = allocate_bound(odbc, sizeof *length);
    *length = json_is_null(value) ? SQL_NULL_DATA : (SQLLEN)size;
    return SQLBindParameter(odbc->statement, number, SQL_PARAM_INPUT, hex ? SQL_C_BINARY : SQL_C_CHAR,
                            hex ? SQL_VARBINARY : SQL_VARCHAR, MAX(size, 1), 0, bytes, (SQLLEN)size, length);
}

static void reset_statement(Odbc *odbc)
{
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    SQLFreeStmt(odbc->statement, SQL_RESET_PARAMS);
    g_clear_pointer(&odbc->bound, g_ptr_array_unref);
    odbc->bound = g_ptr_array_new_with_free_func(g_free);
}

bool odbc_run(Odbc *odbc, const char *sql, const json_t *values, GError **error)
{
    reset_statement(odbc);
    json_each (value, values) {
        SQLRETURN outcome = bind_value(odbc, (SQLUSMALLINT)(value_index + 1), value);
        if (!check_statement(odbc, outcome, error))
            return false;
    }
    return check_statement(odbc, SQLExecDirect(odbc->statement, (SQLCHAR *)sql, SQL_NTS), error);
}

bool odbc_list(Odbc *odbc, CatalogListing listing, const char *schema, const char *table, GError **error)
{
    /* A database that has no schemas, such as MySQL, qualifies a table by its catalog. */
    SQLUINTEGER schema_usage = 0;
    SQLGetInfo(odbc->connection, SQL_SCHEMA_USAGE, &schema_usage, sizeof schema_usage, NULL);
    SQLCHAR *catalog = (SQLCHAR *)(schema_usage ? NULL : schema);
    SQLCHAR *owner = (SQLCHAR *)(schema_usage ? schema : NULL);
    SQLSMALLINT catalog_size = catalog ? SQL_NTS : 0;
    SQLSMALLINT owner_size = owner ? SQL_NTS : 0;
    SQLCHAR *name = (SQLCHAR *)table;

    reset_statement(odbc);
    SQLRETURN outcome;
    if (listing == LISTING_TABLES)
        outcome = SQLTables(odbc->statement, catalog, catalog_size, owner, owner_size, name, SQL_NTS, NULL, 0);
    else if (listing == LISTING_PRIMARY_KEY)
        outcome = SQLPrimaryKeys(odbc->statement, catalog, catalog_size, owner, owner_size, name, SQL_NTS);
    else
        outcome = SQLStatistics(odbc->statement, catalog, catalog_size, owner, owner_size, name, SQL_NTS,
                                SQL_INDEX_UNIQUE, SQL_QUICK);
    return check_statement(odbc, outcome, error);
}

void odbc_begin(Odbc *odbc)
{
    SQLSetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0);
}

bool odbc_commit(Odbc *odbc, GError **error)
{
    SQLFreeStmt(odbc->statement, SQL_CLOSE);
    SQLRETURN outcome = SQLEndTran(SQL_HANDLE_DBC, odbc->connection, SQL_COMMIT);
    return odbc_diagnostic_check(outcome, SQL_HANDLE_DBC, odbc->connection, odbc->dialect, error);
}

/* This is SQL and not odbc_begin(), because SQLite's driver holds whole results in a transaction that it knows of.
 * Either database takes its snapshot at the first read, once it has locked the table against DDL. */
bool odbc_begin_snapshot(Odbc *odbc, int64_t patience_ms, GError **error)
{
    if (odbc->dialect == DIALECT_MYSQL) {
        if (!odbc_run(odbc, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", NULL, error))
            return false;
        g_autofree char *mark = g_strdup_printf("SET @tidemark_snapshot = 1, wait_timeout = %" G_GINT64_FORMAT,
                                                patience_ms / SECOND_MS + 1);
        if (!odbc_run(odbc, mark, NULL, error))
            return false;
    }
    return odbc_run(odbc, odbc->dialect == DIALECT_MYSQL ? "START TRANSACTION" : "BEGIN", NULL, error);
}

bool odbc_end_snapshot(Odbc *odbc, GError **error)
{
    if (odbc->dialect == DIALECT_MYSQL) {
        /* A driver that is told to reconnect does so with no word, and the new session has no such variable. */
        json_auto_t *rows = odbc_query(odbc, "SELECT @tidemark_snapshot", NULL, error);
        if (!rows)
            return false;
        if (!odbc_cell(json_array_get(rows, 0), 0))
            return fail(error, ERROR_TRANSIENT, "the connection was lost during the read, and its snapshot with it");
    }
    return odbc_run(odbc, "COMMIT", NULL, error);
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

static const char *choose_type(const Odbc *odbc, SQLUSMALLINT number, SQLSMALLINT code, SQLSMALLINT digits)
{
    /* SQLite's driver takes a decimal for a float, or for text. */
    char declared[32] = "";
    SQLColAttribute(odbc->statement, number, SQL_DESC_TYPE_NAME, declared, sizeof declared, NULL, NULL);
    if (g_regex_match_simple("^(numeric|decimal)\\b", declared, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return "numeric";

    SQLLEN is_unsigned = 0;
    SQLColAttribute(odbc->statement, number, SQL_DESC_UNSIGNED, NULL, 0, NULL, &is_unsigned);
    if (code == SQL_BIGINT && is_unsigned)
        return "numeric";
    if (code == SQL_TYPE_TIMESTAMP && digits > MAX_TIME_DIGITS)
        return "text";

    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (TYPES[i].code == code)
            return TYPES[i].type;
    return "text";
}

static json_t *describe_column(const Odbc *odbc, SQLUSMALLINT number)
{
    char name[1024] = "";
    SQLSMALLINT code = 0, digits = 0, nullable = SQL_NULLABLE_UNKNOWN;
    SQLULEN size = 0;
    SQLDescribeCol(odbc->statement, number, (SQLCHAR *)name, sizeof name, NULL, &code, &size, &digits, &nullable);

    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    const char *type = choose_type(odbc, number, code, digits);
    bool is_varchar = code == SQL_VARCHAR || code == SQL_WVARCHAR;
    bool is_time = code == SQL_TYPE_DATE || code == SQL_TYPE_TIMESTAMP;
    bool has_scale = code == SQL_TYPE_TIME || code == SQL_TYPE_TIMESTAMP ||
                     g_strv_contains(SETTING_CHOICES("bigint", "numeric"), type);
    return json_pack("{ss ss sb sb sb si sI}", "name", valid_name, "type", type, "is_varchar", is_varchar, "is_time",
                     is_time, "is_required", nullable == SQL_NO_NULLS, "scale", has_scale ? digits : -1, "length",
                     (json_int_t)(is_varchar ? size : 0));
}

json_t *odbc_describe(Odbc *odbc, GError **error)
{
    SQLSMALLINT count = 0;
    if (!check_statement(odbc, SQLNumResultCols(odbc->statement, &count), error))
        return NULL;

    json_t *columns = json_array();
    for (int number = 1; number <= count; number++)
        json_array_append_new(columns, describe_column(odbc, (SQLUSMALLINT)number));
    return columns;
}

bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error)
{
    SQLRETURN outcome = SQLFetch(odbc->statement);
    *has_row = SQL_SUCCEEDED(outcome);
    return check_statement(odbc, outcome, error);
}

/* A value that does not fit the buffer comes as a success, with a length that may be unknown. */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error)
{
    /* SQLite's driver pads the whole buffer with zeros, which for a short value is most of the work. */
    size_t room = odbc->dialect == DIALECT_SQLITE ? SMALL_PIECE_BYTES : PIECE_BYTES;
    g_string_truncate(value, 0);
    for (;;) {
        size_t before = value->len;
        char *piece = g_string_set_size(value, before + room)->str + before;
        SQLLEN length = 0;
        SQLRETURN outcome =
            SQLGetData(odbc->statement, (SQLUSMALLINT)(column + 1), as_bytes ? SQL_C_BINARY : SQL_C_CHAR, piece,
                       (SQLLEN)(room + !as_bytes), &length);
        if (!check_statement(odbc, outcome, error))
            return false;

        *is_null = length == SQL_NULL_DATA;
        if (outcome == SQL_NO_DATA || *is_null)
            length = 0;
        bool has_more = length == SQL_NO_TOTAL || length > (SQLLEN)room;
        g_string_truncate(value, before + (has_more ? room : (size_t)length));
        if (value->len > MAX_VALUE_BYTES)
            return fail(error, ERROR_DATA, "a value is over the limit of %d MiB", MAX_VALUE_BYTES >> 20);
        if (!has_more)
            return true;
        room = MAX(value->len, PIECE_BYTES);
    }
}

json_t *odbc_collect(Odbc *odbc, GError **error)
{
    SQLSMALLINT width = 0;
    if (!check_statement(odbc, SQLNumResultCols(odbc->statement, &width), error))
        return NULL;

    json_auto_t *rows = json_array();
    g_autoptr(GString) value = g_string_new(NULL);
    for (;;) {
        bool has_row;
        if (!odbc_fetch(odbc, &has_row, error))
            return NULL;
        if (!has_row)
            return g_steal_pointer(&rows);

        json_t *row = json_array();
        json_array_append_new(rows, row);
        for (size_t column = 0; column < (size_t)width; column++) {
            bool is_null;
            if (!odbc_get(odbc, column, false, value, &is_null, error))
                return NULL;
            bool is_text = !is_null && g_utf8_validate_len(value->str, value->len, NULL);
            json_array_append_new(row, is_text ? json_string(value->str) : json_null());
        }
    }
}

json_t *odbc_query(Odbc *odbc, const char *sql, const json_t *values, GError **error)
{
    if (!odbc_run(odbc, sql, values, error))
        return NULL;
    return odbc_collect(odbc, error);
}

#include "worker/connectors/odbc/column.h"

#include <sql.h>
#include <sqlext.h>

enum {
    MAX_NAME_BYTES = 1024,
    TYPE_NAME_PREFIX_BYTES = 32,
    MICROSECOND_DIGITS = 6, /* all that PostgreSQL keeps of a second */
};

static const char *const TYPE_NAMES[] = {
    [ODBC_TYPE_TEXT] = "text",           [ODBC_TYPE_BYTEA] = "bytea",
    [ODBC_TYPE_BIGINT] = "bigint",       [ODBC_TYPE_NUMERIC] = "numeric",
    [ODBC_TYPE_REAL] = "real",           [ODBC_TYPE_DOUBLE] = "double precision",
    [ODBC_TYPE_BOOLEAN] = "boolean",     [ODBC_TYPE_DATE] = "date",
    [ODBC_TYPE_TIMESTAMP] = "timestamp", [ODBC_TYPE_TIMESTAMPTZ] = "timestamptz",
    [ODBC_TYPE_UUID] = "uuid",
};

const char *odbc_type_name(OdbcType type)
{
    return TYPE_NAMES[type];
}

OdbcType odbc_type_from_name(const char *name)
{
    for (size_t type = 0; type < G_N_ELEMENTS(TYPE_NAMES); type++) {
        if (g_strcmp0(TYPE_NAMES[type], name) == 0)
            return (OdbcType)type;
    }
    return ODBC_TYPE_TEXT;
}

/* Returns the PostgreSQL type that is like one of ODBC's type codes. */
static OdbcType map_type_code(SQLSMALLINT code)
{
    switch (code) {
    case SQL_TINYINT:
    case SQL_SMALLINT:
    case SQL_INTEGER:
    case SQL_BIGINT:
        return ODBC_TYPE_BIGINT;
    case SQL_DECIMAL:
    case SQL_NUMERIC:
        return ODBC_TYPE_NUMERIC;
    case SQL_REAL:
        return ODBC_TYPE_REAL;
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return ODBC_TYPE_DOUBLE;
    case SQL_BIT:
        return ODBC_TYPE_BOOLEAN;
    case SQL_TYPE_DATE:
        return ODBC_TYPE_DATE;
    case SQL_TYPE_TIMESTAMP:
        return ODBC_TYPE_TIMESTAMP;
    case SQL_GUID:
        return ODBC_TYPE_UUID;
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
        return ODBC_TYPE_BYTEA;
    default:
        return ODBC_TYPE_TEXT;
    }
}

static bool is_unsigned(SQLHSTMT statement, SQLUSMALLINT number)
{
    SQLLEN answer = 0;
    SQLColAttribute(statement, number, SQL_DESC_UNSIGNED, NULL, 0, NULL, &answer);
    return answer != 0;
}

/* Returns the narrow type of an integer column whose type, for the driver, is `code`. The sizes that a driver gives for
 * texts and decimals are not used, because some make one up for a column that has no limit. */
static NarrowKind choose_integer_kind(SQLSMALLINT code, bool has_no_sign)
{
    switch (code) {
    case SQL_TINYINT:
        return NARROW_SMALLINT;
    case SQL_SMALLINT:
        return has_no_sign ? NARROW_INTEGER : NARROW_SMALLINT;
    case SQL_INTEGER:
        return has_no_sign ? NARROW_NONE : NARROW_INTEGER;
    default:
        return NARROW_NONE;
    }
}

/* Returns the PostgreSQL type that holds every value of a column exactly. `code` is the driver's type for the column,
 * and `digits` how many it keeps after a point. */
static OdbcType choose_type(SQLHSTMT statement, SQLUSMALLINT number, SQLSMALLINT code, SQLSMALLINT digits)
{
    /* SQLite's driver takes a decimal for a float, or for text, so the name in the column's definition comes first. */
    char declared_type[TYPE_NAME_PREFIX_BYTES] = "";
    SQLColAttribute(statement, number, SQL_DESC_TYPE_NAME, declared_type, sizeof declared_type, NULL, NULL);
    if (g_regex_match_simple("^(numeric|decimal)\\b", declared_type, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return ODBC_TYPE_NUMERIC;

    /* PostgreSQL's bigint is signed. */
    if (code == SQL_BIGINT && is_unsigned(statement, number))
        return ODBC_TYPE_NUMERIC;

    /* PostgreSQL's timestamp would round nanoseconds. */
    if (code == SQL_TYPE_TIMESTAMP && digits > MICROSECOND_DIGITS)
        return ODBC_TYPE_TEXT;

    return map_type_code(code);
}

OdbcColumn *odbc_column_describe(SQLHSTMT statement, SQLUSMALLINT number)
{
    char name[MAX_NAME_BYTES] = "";
    SQLSMALLINT code = 0;
    SQLULEN size = 0;
    SQLSMALLINT digits = 0;
    SQLSMALLINT nullable = SQL_NULLABLE_UNKNOWN;
    SQLDescribeCol(statement, number, (SQLCHAR *)name, sizeof name, NULL, &code, &size, &digits, &nullable);

    OdbcColumn *column = g_new(OdbcColumn, 1);
    *column = (OdbcColumn){
        .name = g_utf8_make_valid(name, -1),
        .type = choose_type(statement, number, code, digits),
        .is_varchar = code == SQL_VARCHAR || code == SQL_WVARCHAR,
        .is_time = code == SQL_TYPE_DATE || code == SQL_TYPE_TIMESTAMP,
        .is_required = nullable == SQL_NO_NULLS,
        .scale = ODBC_NO_SCALE,
    };

    /* The driver's `digits` and `size` are limits only for some types. */
    bool is_exact_number = column->type == ODBC_TYPE_BIGINT || column->type == ODBC_TYPE_NUMERIC;
    bool has_seconds = code == SQL_TYPE_TIME || code == SQL_TYPE_TIMESTAMP;
    if (is_exact_number || has_seconds)
        column->scale = digits;
    if (column->is_varchar)
        column->length = (int64_t)size;

    if (column->type == ODBC_TYPE_BIGINT)
        column->narrow.kind = choose_integer_kind(code, is_unsigned(statement, number));
    return column;
}

void odbc_column_narrow(GPtrArray *columns, const char *name, const char *type)
{
    static const OdbcType FAMILIES[] = {
        [NARROW_SMALLINT] = ODBC_TYPE_BIGINT, [NARROW_INTEGER] = ODBC_TYPE_BIGINT,  [NARROW_BOOLEAN] = ODBC_TYPE_TEXT,
        [NARROW_VARCHAR] = ODBC_TYPE_TEXT,    [NARROW_NUMERIC] = ODBC_TYPE_NUMERIC,
    };
    OdbcColumn *column = (OdbcColumn *)odbc_column_find(columns, name);
    NarrowType narrow = narrow_type_parse(type);
    if (column && narrow.kind != NARROW_NONE && FAMILIES[narrow.kind] == column->type)
        column->narrow = narrow;
}

OdbcColumn *odbc_column_copy(const OdbcColumn *column)
{
    OdbcColumn *copy = g_memdup2(column, sizeof *column);
    copy->name = g_strdup(column->name);
    return copy;
}

void odbc_column_free(void *column)
{
    OdbcColumn *freed = column;
    g_free(freed->name);
    g_free(freed);
}

const OdbcColumn *odbc_column_find(const GPtrArray *columns, const char *name)
{
    for (unsigned i = 0; i < columns->len; i++) {
        const OdbcColumn *column = g_ptr_array_index(columns, i);
        if (g_strcmp0(column->name, name) == 0)
            return column;
    }
    return NULL;
}

json_t *odbc_column_to_json(const OdbcColumn *column)
{
    json_t *json = json_object();
    json_object_set_new(json, "name", json_string(column->name));
    json_object_set_new(json, "type", json_string(odbc_type_name(column->type)));
    json_object_set_new(json, "is_varchar", json_boolean(column->is_varchar));
    json_object_set_new(json, "is_time", json_boolean(column->is_time));
    json_object_set_new(json, "is_required", json_boolean(column->is_required));
    json_object_set_new(json, "scale", json_integer(column->scale));
    json_object_set_new(json, "length", json_integer(column->length));
    return json;
}

OdbcColumn *odbc_column_from_json(const json_t *json)
{
    OdbcColumn *column = g_new(OdbcColumn, 1);
    *column = (OdbcColumn){
        .name = g_strdup(json_text(json, "name")),
        .type = odbc_type_from_name(json_text(json, "type")),
        .is_varchar = json_flag(json, "is_varchar"),
        .is_time = json_flag(json, "is_time"),
        .is_required = json_flag(json, "is_required"),
        .scale = (int)json_int(json, "scale"),
        .length = json_int(json, "length"),
    };
    return column;
}

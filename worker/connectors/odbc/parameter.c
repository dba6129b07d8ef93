#include "worker/connectors/odbc/parameter.h"

#include <sodium.h>
#include <sql.h>
#include <sqlext.h>

#include "common/base/watermark.h"

enum {
    DATE_LENGTH = sizeof "2000-01-01" - 1,
    WHOLE_SECONDS_LENGTH = sizeof "2000-01-01 00:00:00" - 1,
    NANOSECOND_DIGITS = 9,
};

/* Matches a date, with or without a time of day, and with no offset. */
static const char TIME_PATTERN[] = "^\\d{4}-\\d\\d-\\d\\d([ T]\\d\\d:\\d\\d(:[0-5]\\d(\\.\\d{1,9})?)?)?\\z";

/* The question mark that is being bound. */
typedef struct {
    SQLHSTMT statement;
    SQLUSMALLINT number;
    GPtrArray *memory; /* owns the blocks that the driver is given */
} Binding;

json_t *odbc_parameter_from_hex(const char *hex)
{
    return json_pack("[s]", hex);
}

/* Whether `text` is a valid date or time that ODBC's structs can hold. */
static bool is_plain_time(const char *text)
{
    if (!g_regex_match_simple(TIME_PATTERN, text, G_REGEX_RAW, 0))
        return false;

    g_autoptr(GDateTime) time = watermark_parse_time(text);
    return time != NULL;
}

json_t *odbc_parameter_from_text(const char *text, bool is_for_time)
{
    if (is_for_time && is_plain_time(text))
        return json_pack("{ss}", "time", text);
    return json_string(text);
}

/* Returns zeroed memory that lasts as long as the binding does. */
static void *allocate(const Binding *binding, size_t size)
{
    void *block = g_malloc0(size);
    g_ptr_array_add(binding->memory, block);
    return block;
}

/* Binds `text`, which is a valid date with no time of day. */
static SQLRETURN bind_date(const Binding *binding, const char *text)
{
    g_autoptr(GDateTime) time = watermark_parse_time(text);
    SQL_DATE_STRUCT *date = allocate(binding, sizeof *date);
    *date = (SQL_DATE_STRUCT){
        .year = (SQLSMALLINT)g_date_time_get_year(time),
        .month = (SQLUSMALLINT)g_date_time_get_month(time),
        .day = (SQLUSMALLINT)g_date_time_get_day_of_month(time),
    };

    return SQLBindParameter(binding->statement, binding->number, SQL_PARAM_INPUT, SQL_C_TYPE_DATE, SQL_TYPE_DATE,
                            DATE_LENGTH, 0, date, sizeof *date, NULL);
}

/* Returns the nanoseconds for the digits that follow a second's point, as 250000000 for "25". */
static SQLUINTEGER parse_nanoseconds(const char *fraction)
{
    size_t digit_count = strlen(fraction);
    SQLUINTEGER nanoseconds = 0;
    for (size_t i = 0; i < NANOSECOND_DIGITS; i++) {
        nanoseconds *= 10;
        if (i < digit_count)
            nanoseconds += (SQLUINTEGER)g_ascii_digit_value(fraction[i]);
    }
    return nanoseconds;
}

/* Binds `text`, which is a valid date with a time of day. */
static SQLRETURN bind_timestamp(const Binding *binding, const char *text)
{
    /* GDateTime keeps only microseconds, so the fraction of the second is read apart from the rest. */
    g_autofree char *whole_seconds = g_strndup(text, WHOLE_SECONDS_LENGTH);
    g_autoptr(GDateTime) time = watermark_parse_time(whole_seconds);
    const char *point = strchr(text, '.');
    const char *fraction = point ? point + 1 : "";

    SQL_TIMESTAMP_STRUCT *timestamp = allocate(binding, sizeof *timestamp);
    *timestamp = (SQL_TIMESTAMP_STRUCT){
        .year = (SQLSMALLINT)g_date_time_get_year(time),
        .month = (SQLUSMALLINT)g_date_time_get_month(time),
        .day = (SQLUSMALLINT)g_date_time_get_day_of_month(time),
        .hour = (SQLUSMALLINT)g_date_time_get_hour(time),
        .minute = (SQLUSMALLINT)g_date_time_get_minute(time),
        .second = (SQLUSMALLINT)g_date_time_get_second(time),
        .fraction = parse_nanoseconds(fraction),
    };

    SQLULEN column_size = MAX(strlen(text), WHOLE_SECONDS_LENGTH);
    SQLSMALLINT fraction_digits = (SQLSMALLINT)strlen(fraction);
    return SQLBindParameter(binding->statement, binding->number, SQL_PARAM_INPUT, SQL_C_TYPE_TIMESTAMP,
                            SQL_TYPE_TIMESTAMP, column_size, fraction_digits, timestamp, sizeof *timestamp, NULL);
}

/* Binds the bytes that `hex`, a JSON string, spells. */
static SQLRETURN bind_bytes(const Binding *binding, const json_t *hex)
{
    size_t size = json_string_length(hex) / 2;
    unsigned char *bytes = allocate(binding, size + 1);
    sodium_hex2bin(bytes, size, json_string_value(hex), 2 * size, NULL, NULL, NULL);

    SQLLEN *length = allocate(binding, sizeof *length);
    *length = (SQLLEN)size;

    /* A column size of 0 is invalid, even for an empty value. */
    SQLULEN column_size = MAX(size, 1);
    return SQLBindParameter(binding->statement, binding->number, SQL_PARAM_INPUT, SQL_C_BINARY, SQL_VARBINARY,
                            column_size, 0, bytes, (SQLLEN)size, length);
}

/* Binds `text`, a JSON string or JSON null. */
static SQLRETURN bind_text(const Binding *binding, const json_t *text)
{
    size_t size = json_string_length(text);
    char *characters = allocate(binding, size + 1);

    SQLLEN *length = allocate(binding, sizeof *length);
    if (json_is_string(text)) {
        memcpy(characters, json_string_value(text), size);
        *length = (SQLLEN)size;
    } else {
        *length = SQL_NULL_DATA;
    }

    /* A column size of 0 is invalid, even for an empty value. */
    SQLULEN column_size = MAX(size, 1);
    return SQLBindParameter(binding->statement, binding->number, SQL_PARAM_INPUT, SQL_C_CHAR, SQL_VARCHAR, column_size,
                            0, characters, (SQLLEN)size, length);
}

SQLRETURN odbc_parameter_bind(SQLHSTMT statement, SQLUSMALLINT number, const json_t *parameter, GPtrArray *memory)
{
    Binding binding = {.statement = statement, .number = number, .memory = memory};

    if (json_is_array(parameter))
        return bind_bytes(&binding, json_array_get(parameter, 0));

    const char *time = json_text(parameter, "time");
    if (!time)
        return bind_text(&binding, parameter);
    if (strlen(time) == DATE_LENGTH)
        return bind_date(&binding, time);
    return bind_timestamp(&binding, time);
}

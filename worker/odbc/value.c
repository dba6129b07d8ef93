#include "worker/odbc/value.h"

#include <math.h>

#include "common/sql.h"
#include "common/watermark.h"
#include "worker/odbc/value.sql.h"

#define DIGITS "0123456789"

/* Begins a value that SQLite gives in hex. */
static const char HEX_MARK[] = "\x01tidemark hex\x01";

ValueKind value_kind_of(const char *type)
{
    static const struct {
        const char *type;
        ValueKind kind;
    } KINDS[] = {
        {"bytea", VALUE_BYTES}, {"bigint", VALUE_INTEGER},          {"numeric", VALUE_NUMBER},
        {"real", VALUE_NUMBER}, {"double precision", VALUE_NUMBER}, {"boolean", VALUE_BOOLEAN},
        {"date", VALUE_DATE},   {"timestamp", VALUE_TIMESTAMP},     {"uuid", VALUE_UUID},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (strcmp(KINDS[i].type, type) == 0)
            return KINDS[i].kind;
    return VALUE_TEXT;
}

char *value_select_exactly(const Odbc *odbc, const json_t *column)
{
    g_autofree char *name = odbc_quote_name(odbc, json_text(column, "name"));
    Dialect dialect = odbc_dialect(odbc);
    if (dialect == DIALECT_SQLITE && json_text_is(column, "type", "bytea"))
        return g_strdup_printf("CAST(%s AS BLOB)", name);
    if (dialect == DIALECT_SQLITE)
        return sql_fill(SQL_SQLITE_SELECT_EXACTLY, "it", name, "mark", HEX_MARK);

    /* A FLOAT would be spelled with six digits. */
    if (dialect == DIALECT_MYSQL && json_text_is(column, "type", "real"))
        return g_strdup_printf("%s + 0e0", name);
    return g_steal_pointer(&name);
}

static void decode_hex(GString *value)
{
    const char *hex = value->str + strlen(HEX_MARK);
    size_t size = 0;
    for (; g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]); hex += 2)
        value->str[size++] = (char)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    g_string_truncate(value, size);
}

void value_restore(GString *value, ValueKind kind, Dialect dialect)
{
    if (dialect == DIALECT_SQLITE && kind != VALUE_BYTES && g_str_has_prefix(value->str, HEX_MARK))
        decode_hex(value);

    /* MariaDB gives a bit as a byte. */
    if (kind == VALUE_BOOLEAN && value->len == 1 && (unsigned char)*value->str <= 1)
        *value->str += '0';
}

static bool is_integer(const char *text)
{
    enum { SAFE_DIGITS = 18 };
    const char *digits = text + (*text == '-');
    size_t count = strspn(digits, DIGITS);
    if (!count || digits[count])
        return false;
    return count <= SAFE_DIGITS || g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, NULL, NULL);
}

static bool is_number(const char *text)
{
    const char *rest = text + (*text == '-');
    size_t whole = strspn(rest, DIGITS);
    rest += whole;
    size_t fraction = *rest == '.' ? strspn(rest + 1, DIGITS) : 0;
    rest += *rest == '.' ? 1 + fraction : 0;
    if (!whole && !fraction)
        return false;
    if (!*rest)
        return true;

    char *end;
    double number = g_ascii_strtod(text, &end);
    return g_ascii_tolower(*rest) == 'e' && !*end && isnormal(number);
}

static int two_digits(const char *text)
{
    return 10 * (text[0] - '0') + (text[1] - '0');
}

static bool begins_with_date(const char *text)
{
    if (!text_has_shape(text, "9999-99-99"))
        return false;
    int year = 100 * two_digits(text) + two_digits(text + 2);
    return g_date_valid_dmy((GDateDay)two_digits(text + 8), (GDateMonth)two_digits(text + 5), (GDateYear)year);
}

/* `rest` is what follows the part of a time that its type keeps. */
static ValueFit check_rest_of_time(const char *rest)
{
    if (!*rest)
        return VALUE_FITS;
    return rest[strspn(rest, " TZ+:.0")] ? VALUE_EXCEEDS : VALUE_DOUBTFUL;
}

static ValueFit check_time(const char *text, ValueKind kind)
{
    enum { MAX_FRACTION_DIGITS = 6 };
    if (!begins_with_date(text))
        return VALUE_DOUBTFUL;
    const char *rest = text + strlen("2000-01-01");
    if (kind == VALUE_DATE || !(text_has_shape(rest, " 99:99") || text_has_shape(rest, "T99:99")))
        return check_rest_of_time(rest);

    if (two_digits(rest + 1) > 23 || two_digits(rest + 4) > 59)
        return VALUE_DOUBTFUL;
    rest += strlen(" 00:00");
    if (text_has_shape(rest, ":99") && two_digits(rest + 1) <= 59) {
        rest += strlen(":00");
        if (text_has_shape(rest, ".9"))
            rest += 1 + MIN(strspn(rest + 1, DIGITS), MAX_FRACTION_DIGITS);
    }
    if (strcmp(rest, "Z") == 0 || strcmp(rest, "+00:00") == 0)
        return VALUE_FITS;
    return check_rest_of_time(rest);
}

static bool is_plainly_valid(const char *text, ValueKind kind)
{
    switch (kind) {
    case VALUE_INTEGER:
        return is_integer(text);
    case VALUE_NUMBER:
        return is_number(text);
    case VALUE_BOOLEAN:
        return strcmp(text, "0") == 0 || strcmp(text, "1") == 0;
    case VALUE_UUID:
        return g_uuid_string_is_valid(text);
    default:
        return true;
    }
}

ValueFit value_check(const GString *value, ValueKind kind)
{
    if (kind == VALUE_BYTES)
        return VALUE_FITS;
    if (!g_utf8_validate_len(value->str, value->len, NULL))
        return VALUE_BAD_CHARACTERS;
    if (kind == VALUE_DATE || kind == VALUE_TIMESTAMP)
        return check_time(value->str, kind);
    return is_plainly_valid(value->str, kind) ? VALUE_FITS : VALUE_DOUBTFUL;
}

int64_t value_repair(GString *value)
{
    g_autoptr(GString) repaired = g_string_sized_new(value->len);
    const char *rest = value->str;
    const char *end = value->str + value->len;
    int64_t count = 0;
    for (const char *bad; !g_utf8_validate_len(rest, (size_t)(end - rest), &bad); count++) {
        g_string_append_len(repaired, rest, bad - rest);
        g_string_append(repaired, "\uFFFD");

        /* MySQL stores half a surrogate pair as if it were a character, in three bytes. */
        bool is_surrogate = end - bad >= 3 && (guchar)bad[0] == 0xED && ((guchar)bad[1] & 0xE0) == 0xA0 &&
                            ((guchar)bad[2] & 0xC0) == 0x80;
        rest = bad + (is_surrogate ? 3 : 1);
    }
    g_string_append(repaired, rest);
    g_string_assign(value, repaired->str);
    return count;
}

void value_append_hex(GString *line, const GString *value)
{
    static const char HEX[] = "0123456789abcdef";
    size_t start = line->len;
    char *to = g_string_set_size(line, start + 2 * value->len)->str + start;
    for (size_t i = 0; i < value->len; i++) {
        *to++ = HEX[(unsigned char)value->str[i] >> 4];
        *to++ = HEX[value->str[i] & 15];
    }
}

#include "worker/connectors/odbc/value.h"

#include <math.h>

#include "common/base/watermark.h"
#include "common/config/setting.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/value.sql.h"

#define DIGITS "0123456789"

/* Begins a value that SQLite gives in hex. */
static const char HEX_MARK[] = "\x01tidemark hex\x01";

ValueKind value_kind_of(const char *type)
{
    static const struct {
        const char *type;
        ValueKind kind;
    } KINDS[] = {
        {"bytea", VALUE_BYTES},         {"bigint", VALUE_INTEGER},          {"numeric", VALUE_NUMBER},
        {"real", VALUE_NUMBER},         {"double precision", VALUE_NUMBER}, {"boolean", VALUE_BOOLEAN},
        {"date", VALUE_DATE},           {"timestamp", VALUE_TIMESTAMP},     {"uuid", VALUE_UUID},
        {"timestamptz", VALUE_INSTANT},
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
        return sql_template(SQL_SQLITE_SELECT_EXACTLY, "it", name, "mark", HEX_MARK);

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
    if (strcmp(rest, "Inf") == 0)
        return true;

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
    return g_ascii_tolower(*rest) == 'e' && !*end && isfinite(number) && number != 0;
}

static bool is_boolean(const char *text)
{
    static const char *const SPELLINGS[] = {"0", "1", "f", "t", "false", "true", "n", "y", "no", "yes", "off", "on"};
    for (size_t i = 0; i < G_N_ELEMENTS(SPELLINGS); i++)
        if (g_ascii_strcasecmp(text, SPELLINGS[i]) == 0)
            return true;
    return false;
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

/* Skips a valid time of day, as far as PostgreSQL keeps its digits. */
static const char *skip_time_of_day(const char *text)
{
    enum { MAX_FRACTION_DIGITS = 6 };
    bool has_minutes = text_has_shape(text, " 99:99") || text_has_shape(text, "T99:99");
    if (!has_minutes || two_digits(text + 1) > 23 || two_digits(text + 4) > 59)
        return text;
    text += strlen(" 00:00");

    if (!text_has_shape(text, ":99") || two_digits(text + 1) > 59)
        return text;
    text += strlen(":00");

    if (!text_has_shape(text, ".9"))
        return text;
    text += 1 + MIN(strspn(text + 1, DIGITS), MAX_FRACTION_DIGITS);
    return text + MIN(strspn(text, "0"), MAX_FRACTION_DIGITS);
}

static bool is_offset(const char *text)
{
    enum { MAX_OFFSET_H = 15 };
    if ((*text != '+' && *text != '-') || !text_has_shape(text + 1, "99:99"))
        return false;
    return two_digits(text + 1) <= MAX_OFFSET_H && two_digits(text + 4) <= 59 && !text[strlen("+00:00")];
}

static ValueFit check_time(const char *text, ValueKind kind)
{
    if (!begins_with_date(text))
        return VALUE_DOUBTFUL;

    const char *time = text + strlen("2000-01-01");
    const char *rest = skip_time_of_day(time);
    const char *dropped = kind == VALUE_DATE ? time : rest;
    if (!*dropped || (kind == VALUE_INSTANT && rest > time && is_offset(rest)))
        return VALUE_FITS;
    if (dropped[strspn(dropped, " TZ+:.0")])
        return VALUE_EXCEEDS;

    bool is_utc = g_strv_contains(SETTING_CHOICES("", "Z", "+00", "+00:00"), rest);
    return rest > time && is_utc ? VALUE_FITS : VALUE_DOUBTFUL;
}

static bool is_plainly_valid(const char *text, ValueKind kind)
{
    switch (kind) {
    case VALUE_INTEGER:
        return is_integer(text);
    case VALUE_NUMBER:
        return is_number(text);
    case VALUE_BOOLEAN:
        return is_boolean(text);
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
    if (kind == VALUE_DATE || kind == VALUE_TIMESTAMP || kind == VALUE_INSTANT)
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

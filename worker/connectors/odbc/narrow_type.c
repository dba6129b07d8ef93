#include "worker/connectors/odbc/narrow_type.h"

#include <stdint.h>
#include <string.h>

enum { MAX_VARCHAR_SIZE = 10485760, MAX_NUMERIC_SIZE = 1000 };

static const char VARCHAR_START[] = "character varying(";
static const char NUMERIC_START[] = "numeric(";
static const char DIGITS[] = "0123456789";

static NarrowType parse_varchar(const char *modifier)
{
    char *end;
    int64_t size = g_ascii_strtoll(modifier, &end, 10);
    if (strcmp(end, ")") != 0 || size < 1 || size > MAX_VARCHAR_SIZE)
        return (NarrowType){.kind = NARROW_NONE};
    return (NarrowType){.kind = NARROW_VARCHAR, .size = (int)size};
}

static NarrowType parse_numeric(const char *modifier)
{
    char *end;
    int64_t size = g_ascii_strtoll(modifier, &end, 10);
    if (*end != ',' || size < 1 || size > MAX_NUMERIC_SIZE)
        return (NarrowType){.kind = NARROW_NONE};

    int64_t scale = g_ascii_strtoll(end + 1, &end, 10);
    if (strcmp(end, ")") != 0 || scale < 0 || scale > size)
        return (NarrowType){.kind = NARROW_NONE};
    return (NarrowType){.kind = NARROW_NUMERIC, .size = (int)size, .scale = (int)scale};
}

NarrowType narrow_type_parse(const char *name)
{
    if (!name)
        return (NarrowType){.kind = NARROW_NONE};
    if (strcmp(name, "smallint") == 0)
        return (NarrowType){.kind = NARROW_SMALLINT};
    if (strcmp(name, "integer") == 0)
        return (NarrowType){.kind = NARROW_INTEGER};
    if (strcmp(name, "boolean") == 0)
        return (NarrowType){.kind = NARROW_BOOLEAN};
    if (g_str_has_prefix(name, VARCHAR_START))
        return parse_varchar(name + strlen(VARCHAR_START));
    if (g_str_has_prefix(name, NUMERIC_START))
        return parse_numeric(name + strlen(NUMERIC_START));
    return (NarrowType){.kind = NARROW_NONE};
}

char *narrow_type_name(NarrowType type)
{
    switch (type.kind) {
    case NARROW_SMALLINT:
        return g_strdup("smallint");
    case NARROW_INTEGER:
        return g_strdup("integer");
    case NARROW_BOOLEAN:
        return g_strdup("boolean");
    case NARROW_VARCHAR:
        return g_strdup_printf("%s%d)", VARCHAR_START, type.size);
    case NARROW_NUMERIC:
        return g_strdup_printf("%s%d,%d)", NUMERIC_START, type.size, type.scale);
    default:
        return NULL;
    }
}

static bool is_between(const char *integer, int64_t min, int64_t max)
{
    int64_t number = g_ascii_strtoll(integer, NULL, 10);
    return number >= min && number <= max;
}

static bool has_at_most_characters(const GString *text, int count)
{
    return text->len <= (size_t)count || g_utf8_strlen(text->str, (gssize)text->len) <= count;
}

static bool numeric_holds(NarrowType type, const char *decimal)
{
    const char *whole = decimal + strspn(decimal, "-0");
    size_t whole_digits = strspn(whole, DIGITS);
    if (whole_digits > (size_t)(type.size - type.scale))
        return false;

    /* Only zeros may follow the digits that the type keeps. */
    const char *rest = whole + whole_digits;
    if (*rest == '.') {
        rest++;
        rest += MIN(strspn(rest, DIGITS), (size_t)type.scale);
        rest += strspn(rest, "0");
    }
    return *rest == '\0';
}

bool narrow_type_holds(NarrowType type, const GString *value)
{
    switch (type.kind) {
    case NARROW_SMALLINT:
        return is_between(value->str, INT16_MIN, INT16_MAX);
    case NARROW_INTEGER:
        return is_between(value->str, INT32_MIN, INT32_MAX);
    case NARROW_BOOLEAN:
        return value->len == 1 && strchr("01ft", value->str[0]);
    case NARROW_VARCHAR:
        return has_at_most_characters(value, type.size);
    case NARROW_NUMERIC:
        return numeric_holds(type, value->str);
    default:
        return true;
    }
}

#include "worker/format/arrow/arrow_column.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/watermark.h"

enum { DAY_S = 24 * 3600 };

typedef struct {
    const char *postgres_type; /* a regular expression */
    ArrowType type;
    int value_bytes;
} TypeMapping;

static const TypeMapping TYPE_MAPPINGS[] = {
    {.postgres_type = "^smallint$", .type = ARROW_TYPE_INT, .value_bytes = 2},
    {.postgres_type = "^integer$", .type = ARROW_TYPE_INT, .value_bytes = 4},
    {.postgres_type = "^bigint$", .type = ARROW_TYPE_INT, .value_bytes = 8},
    {.postgres_type = "^real$", .type = ARROW_TYPE_FLOAT, .value_bytes = 4},
    {.postgres_type = "^double precision$", .type = ARROW_TYPE_FLOAT, .value_bytes = 8},
    {.postgres_type = "^boolean$", .type = ARROW_TYPE_BOOL},
    {.postgres_type = "^bytea$", .type = ARROW_TYPE_BINARY},
    {.postgres_type = "^date$", .type = ARROW_TYPE_DATE, .value_bytes = 4},
    {.postgres_type = "^timestamp.* zone$", .type = ARROW_TYPE_TIMESTAMP, .value_bytes = 8},
    /* 128 bits hold a precision of 1 to 38 digits. */
    {.postgres_type = "^numeric\\(([1-9]|[12]\\d|3[0-8]),\\d+\\)$", .type = ARROW_TYPE_DECIMAL, .value_bytes = 16},
};

static const TypeMapping ANY_OTHER_TYPE = {.type = ARROW_TYPE_UTF8};

/* One value of a fixed size. Arrow is little-endian, as is this machine, so the first bytes of `integer` are the same
 * number in any narrower type. */
typedef union {
    __int128 integer;
    float single_float;
    double double_float;
} FixedValue;

static const TypeMapping *find_mapping(const char *postgres_type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TYPE_MAPPINGS); i++) {
        if (g_regex_match_simple(TYPE_MAPPINGS[i].postgres_type, postgres_type, 0, 0))
            return &TYPE_MAPPINGS[i];
    }
    return &ANY_OTHER_TYPE;
}

void arrow_column_init(ArrowColumn *column, const char *name, const char *postgres_type)
{
    const TypeMapping *mapping = find_mapping(postgres_type);
    *column = (ArrowColumn){
        .name = name,
        .postgres_type = postgres_type,
        .type = mapping->type,
        .value_bytes = mapping->value_bytes,
        .validity = g_string_new(NULL),
        .values = g_string_new(NULL),
    };
    if (column->type == ARROW_TYPE_UTF8 || column->type == ARROW_TYPE_BINARY)
        column->offsets = g_string_new(NULL);

    arrow_column_reset(column);
}

void arrow_column_clear(ArrowColumn *column)
{
    g_string_free(column->validity, true);
    g_string_free(column->values, true);
    if (column->offsets)
        g_string_free(column->offsets, true);
}

/* Records that the next value begins where the values now end. */
static void append_offset(ArrowColumn *column)
{
    int32_t offset = (int32_t)column->values->len;
    g_string_append_len(column->offsets, (const char *)&offset, sizeof offset);
}

void arrow_column_reset(ArrowColumn *column)
{
    column->length = 0;
    column->null_count = 0;
    g_string_truncate(column->validity, 0);
    g_string_truncate(column->values, 0);

    if (column->offsets) {
        g_string_truncate(column->offsets, 0);
        append_offset(column);
    }
}

/* Appends one bit to a buffer that has `bit_count` bits so far. Each byte is filled from its lowest bit. */
static void append_bit(GString *bits, int64_t bit_count, bool is_set)
{
    if (bit_count % 8 == 0)
        g_string_append_c(bits, '\0');

    uint8_t *last_byte = (uint8_t *)bits->str + bit_count / 8;
    if (is_set)
        *last_byte |= (uint8_t)(1 << (bit_count % 8));
}

/* Appends the bytes of a bytea, which PostgreSQL spells as \x and then two hex digits for each byte. */
static void append_bytea(GString *values, const char *text)
{
    const char *hex = text + strlen("\\x");
    size_t byte_count = strlen(hex) / 2;
    size_t start = values->len;

    g_string_set_size(values, start + byte_count);
    sodium_hex2bin((uint8_t *)values->str + start, byte_count, hex, strlen(hex), NULL, NULL, NULL);
}

/* Parses an integer, or a decimal as Arrow stores it. A decimal comes with all the digits of its scale, so leaving out
 * its point gives the stored integer: 1.50 is 150. Returns false for NaN. */
static bool parse_digits(const char *text, __int128 *value)
{
    if (watermark_kind(text) != WATERMARK_NUMBER)
        return false;

    *value = 0;
    for (const char *digit = text; *digit; digit++) {
        if (g_ascii_isdigit(*digit))
            *value = *value * 10 + g_ascii_digit_value(*digit);
    }
    if (*text == '-')
        *value = -*value;
    return true;
}

/* Parses a date as days since 1970, or a timestamp as microseconds. Returns false for a value such as infinity. */
static bool parse_time(ArrowType type, const char *text, __int128 *value)
{
    g_autoptr(GDateTime) time = watermark_parse_time(text);
    if (!time)
        return false;

    int64_t seconds = g_date_time_to_unix(time);
    if (type == ARROW_TYPE_DATE)
        *value = seconds / DAY_S;
    else
        *value = seconds * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
    return true;
}

/* Parses a value of a column whose values have a fixed size. Returns false if the Arrow type has no such value. */
static bool parse_fixed_value(const ArrowColumn *column, const char *text, FixedValue *value)
{
    if (column->type == ARROW_TYPE_DATE || column->type == ARROW_TYPE_TIMESTAMP)
        return parse_time(column->type, text, &value->integer);
    if (column->type != ARROW_TYPE_FLOAT)
        return parse_digits(text, &value->integer);

    if (column->value_bytes == sizeof(float))
        value->single_float = strtof(text, NULL);
    else
        value->double_float = strtod(text, NULL);
    return true;
}

/* Appends to the column's values, and to its offsets if it has them. `text` is NULL for a null. */
static bool append_value(ArrowColumn *column, const char *text)
{
    if (column->type == ARROW_TYPE_BOOL) {
        append_bit(column->values, column->length, text && *text == 't');
        return true;
    }

    if (column->offsets) {
        if (text && column->type == ARROW_TYPE_BINARY)
            append_bytea(column->values, text);
        else if (text)
            g_string_append(column->values, text);
        append_offset(column);
        return true;
    }

    FixedValue value = {.integer = 0};
    if (text && !parse_fixed_value(column, text, &value))
        return false;
    g_string_append_len(column->values, (const char *)&value, column->value_bytes);
    return true;
}

bool arrow_column_append(ArrowColumn *column, const char *text)
{
    if (!append_value(column, text))
        return false;

    append_bit(column->validity, column->length, text != NULL);
    if (!text)
        column->null_count++;
    column->length++;
    return true;
}

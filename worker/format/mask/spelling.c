#include "worker/format/mask/spelling.h"

#include "worker/format/datum/scalar_text.h"

enum {
    MICROSECOND_DIGITS = 6,
    DAYS_FROM_1970_TO_2000 = 10957, /* PostgreSQL counts from 2000 */
    UUID_BYTES = 16,
    MAX_EXPONENT = 400,

    /* A binary numeric is four 16-bit numbers, and then that many bits for each group of four decimal digits. */
    NUMERIC_HEADER_WORDS = 4,
    NUMERIC_NEGATIVE = 0x4000,
    NUMERIC_NAN = 0xC000,
    NUMERIC_INFINITY = 0xD000,
    NUMERIC_NEGATIVE_INFINITY = 0xF000,
};

static const int64_t DAY_US = 86400LL * G_USEC_PER_SEC;

SpellingType spelling_type_parse(const char *name)
{
    /* A modifier may stand in the middle, as in "timestamp(3) with time zone". */
    g_autoptr(GString) bare = g_string_new(name);
    const char *open = strchr(name, '(');
    const char *close = open ? strchr(open, ')') : NULL;
    if (close)
        g_string_erase(bare, open - name, close - open + 1);

    bool is_padded = strcmp(bare->str, "character") == 0 || strcmp(bare->str, "bpchar") == 0;
    if (is_padded || strcmp(bare->str, "character varying") == 0)
        return (SpellingType){COPY_TEXT, .is_padded = is_padded, .decodes_binary = true};

    CopyType type;
    if (!copy_type_parse(bare->str, &type))
        return (SpellingType){COPY_TEXT};
    return (SpellingType){type.kind, .decodes_binary = type.kind != COPY_INTERVAL};
}

/* Takes the zeros off the end of the first fraction in `text`, and its point too if no digit is left. */
static void trim_fraction(GString *text)
{
    const char *point = strchr(text->str, '.');
    if (!point)
        return;

    const char *end = point + 1 + strspn(point + 1, "0123456789");
    const char *kept_end = end;
    while (kept_end[-1] == '0')
        kept_end--;
    if (kept_end - 1 == point)
        kept_end = point;
    g_string_erase(text, kept_end - text->str, end - kept_end);
}

/* Writes a number such as -1.5e+07 in plain digits, unless it would take more of them than any float does. */
static void expand_exponent(GString *text)
{
    const char *letter = strpbrk(text->str, "eE");
    if (!letter)
        return;
    int64_t exponent = g_ascii_strtoll(letter + 1, NULL, 10);
    if (exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT)
        return;
    g_string_truncate(text, letter - text->str);

    /* The point is taken out, and put back in its new place once there are digits on both sides of that. */
    int64_t first = text->str[0] == '-';
    int64_t point = (int64_t)strcspn(text->str, ".") + exponent;
    g_string_replace(text, ".", "", 1);
    for (; point <= first; point++)
        g_string_insert_c(text, first, '0');
    while ((int64_t)text->len <= point)
        g_string_append_c(text, '0');
    g_string_insert_c(text, point, '.');

    while (text->str[first] == '0' && text->str[first + 1] != '.')
        g_string_erase(text, first, 1);
}

static void normalize_number(GString *text)
{
    expand_exponent(text);
    trim_fraction(text);
    if (strcmp(text->str, "-0") == 0)
        g_string_assign(text, "0");
}

static void normalize_boolean(GString *text)
{
    char first = g_ascii_tolower(text->str[0]);
    bool is_true = first == 't' || first == 'y' || first == '1' || g_ascii_strcasecmp(text->str, "on") == 0;
    g_string_assign(text, is_true ? "true" : "false");
}

static void normalize_float(GString *text, bool is_single)
{
    double value = g_ascii_strtod(text->str, NULL);
    if (is_single)
        value = (float)value;

    g_string_truncate(text, 0);
    scalar_text_append_float(text, value, is_single);
    normalize_number(text);
}

static void normalize_timestamp(GString *text)
{
    char *gap = strchr(text->str, ' ');
    if (gap && g_ascii_isdigit(gap[1]))
        *gap = 'T';
    trim_fraction(text);

    g_string_replace(text, "+00:00", "Z", 1);
    g_string_replace(text, "+00", "Z", 1);
}

void spelling_normalize(SpellingType type, GString *text)
{
    switch (type.kind) {
    case COPY_BOOLEAN:
        normalize_boolean(text);
        break;
    case COPY_REAL:
    case COPY_DOUBLE:
        normalize_float(text, type.kind == COPY_REAL);
        break;
    case COPY_NUMERIC:
        normalize_number(text);
        break;
    case COPY_TIME:
        trim_fraction(text);
        break;
    case COPY_TIMESTAMP:
    case COPY_TIMESTAMPTZ:
        normalize_timestamp(text);
        break;
    case COPY_UUID:
        g_string_ascii_down(text);
        break;
    default:
        while (type.is_padded && text->len > 0 && text->str[text->len - 1] == ' ')
            g_string_truncate(text, text->len - 1);
    }
}

/* Returns the 16-bit number at `index` of a field, or 0 if the field ends before it. */
static uint16_t read_word(CopyBytes field, int index)
{
    size_t start = (size_t)index * sizeof(uint16_t);
    if (start + sizeof(uint16_t) > field.size)
        return 0;
    return (uint16_t)copy_row_integer((CopyBytes){field.data + start, sizeof(uint16_t)});
}

/* The header has the number of groups, the power of 10,000 that the first group stands for, and the sign. */
static void append_numeric(GString *text, CopyBytes field)
{
    int group_count = read_word(field, 0);
    int first_power = (int16_t)read_word(field, 1);
    uint16_t sign = read_word(field, 2);

    if (sign == NUMERIC_NAN) {
        g_string_append(text, "NaN");
        return;
    }
    if (sign == NUMERIC_NEGATIVE || sign == NUMERIC_NEGATIVE_INFINITY)
        g_string_append_c(text, '-');
    if (sign == NUMERIC_INFINITY || sign == NUMERIC_NEGATIVE_INFINITY) {
        g_string_append(text, "Infinity");
        return;
    }

    int highest_power = MAX(first_power, 0);
    int lowest_power = MIN(first_power - group_count + 1, 0);
    for (int power = highest_power; power >= lowest_power; power--) {
        int index = first_power - power;
        int group = index < 0 ? 0 : read_word(field, NUMERIC_HEADER_WORDS + index);
        if (power == -1)
            g_string_append_c(text, '.');
        g_string_append_printf(text, power == highest_power ? "%d" : "%04d", group);
    }
}

static void append_float(GString *text, CopyBytes field, bool is_single)
{
    int64_t bits = copy_row_integer(field);
    int32_t single_bits = (int32_t)bits;
    float single_value;
    double value;
    memcpy(&single_value, &single_bits, sizeof single_value);
    memcpy(&value, &bits, sizeof value);
    scalar_text_append_float(text, is_single ? single_value : value, is_single);
}

static void append_date(GString *text, int64_t days)
{
    if (days == INT32_MAX || days == INT32_MIN)
        g_string_append(text, days > 0 ? "infinity" : "-infinity");
    else
        scalar_text_append_date(text, days + DAYS_FROM_1970_TO_2000);
}

static void append_timestamp(GString *text, int64_t microseconds, bool is_utc)
{
    int64_t since_1970;
    if (microseconds == INT64_MAX || microseconds == INT64_MIN)
        g_string_append(text, microseconds > 0 ? "infinity" : "-infinity");
    else if (__builtin_add_overflow(microseconds, DAYS_FROM_1970_TO_2000 * DAY_US, &since_1970))
        scalar_text_append_integer(text, microseconds); /* after the year 294000 */
    else
        scalar_text_append_timestamp(text, since_1970, MICROSECOND_DIGITS, is_utc);
}

void spelling_decode_binary(SpellingType type, CopyBytes field, GString *text)
{
    const uint8_t *bytes = (const uint8_t *)field.data;
    g_string_truncate(text, 0);

    switch (type.kind) {
    case COPY_BOOLEAN:
        g_string_append(text, copy_row_integer(field) ? "true" : "false");
        break;
    case COPY_SMALLINT:
    case COPY_INTEGER:
    case COPY_BIGINT:
        scalar_text_append_integer(text, copy_row_integer(field));
        break;
    case COPY_REAL:
    case COPY_DOUBLE:
        append_float(text, field, type.kind == COPY_REAL);
        break;
    case COPY_NUMERIC:
        append_numeric(text, field);
        break;
    case COPY_BYTEA:
        scalar_text_append_bytes(text, bytes, field.size);
        break;
    case COPY_UUID:
        if (field.size == UUID_BYTES)
            scalar_text_append_uuid(text, bytes);
        break;
    case COPY_JSONB:
        /* The first byte is the version of the format. */
        if (field.size > 0)
            g_string_append_len(text, field.data + 1, (gssize)field.size - 1);
        break;
    case COPY_DATE:
        append_date(text, copy_row_integer(field));
        break;
    case COPY_TIMESTAMP:
    case COPY_TIMESTAMPTZ:
        append_timestamp(text, copy_row_integer(field), type.kind == COPY_TIMESTAMPTZ);
        break;
    case COPY_TIME:
        scalar_text_append_clock(text, copy_row_integer(field), MICROSECOND_DIGITS);
        break;
    default:
        g_string_append_len(text, field.data, (gssize)field.size);
    }
    spelling_normalize(type, text);
}

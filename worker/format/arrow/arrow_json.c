#include "worker/format/arrow/arrow_json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/json.h"

/* What each of an array's buffers holds. */
enum {
    BUFFER_VALIDITY = 0, /* a bit for each value, which is clear for a null; may be missing if there are no nulls */
    BUFFER_VALUES = 1,   /* values of a fixed size; for strings and lists, the offset at which each begins */
    BUFFER_BYTES = 2,    /* the bytes of all strings */
};

enum { DAY_S = 24 * 3600 };

/* One value of an array. */
typedef struct {
    const struct ArrowSchema *schema;
    const struct ArrowArray *array;
    int64_t position; /* in the array's buffers, which counts the array's offset */
} Element;

/* The bytes of a string, or the items of a list, as positions from `first` to before `end`. */
typedef struct {
    int64_t first;
    int64_t end;
} Span;

/* The value of an Element, for an array whose values have the C type `type`. */
#define ELEMENT_AS(type, element) (((const type *)(element)->array->buffers[BUFFER_VALUES])[(element)->position])

static bool is_bit_set(const uint8_t *bits, int64_t position)
{
    return (bits[position / 8] >> (position % 8)) & 1;
}

static bool is_null(const Element *element)
{
    /* The format "n" is the type that has only nulls, and no buffers. */
    if (element->schema->format[0] == 'n')
        return true;
    if (element->array->null_count == 0)
        return false;

    const uint8_t *validity = element->array->buffers[BUFFER_VALIDITY];
    return validity && !is_bit_set(validity, element->position);
}

/* Reads an element of any integer type. The result is wide enough for both int64_t and uint64_t. */
static __int128 read_integer(const Element *element)
{
    switch (element->schema->format[0]) {
    case 'c':
        return ELEMENT_AS(int8_t, element);
    case 'C':
        return ELEMENT_AS(uint8_t, element);
    case 's':
        return ELEMENT_AS(int16_t, element);
    case 'S':
        return ELEMENT_AS(uint16_t, element);
    case 'i':
        return ELEMENT_AS(int32_t, element);
    case 'I':
        return ELEMENT_AS(uint32_t, element);
    case 'l':
        return ELEMENT_AS(int64_t, element);
    default:
        return ELEMENT_AS(uint64_t, element);
    }
}

/* Reads the span of a string or a list. The "large" variant of each type has offsets of 64 bits in place of 32. */
static Span read_span(const Element *element, bool is_large)
{
    if (is_large) {
        const int64_t *offsets = element->array->buffers[BUFFER_VALUES];
        return (Span){.first = offsets[element->position], .end = offsets[element->position + 1]};
    }

    const int32_t *offsets = element->array->buffers[BUFFER_VALUES];
    return (Span){.first = offsets[element->position], .end = offsets[element->position + 1]};
}

/* Appends `value` divided by ten to the power `scale`. So -5 is -0.05 with a scale of 2, and -500 with one of -2. */
static void append_scaled_integer(GString *out, __int128 value, int scale)
{
    if (value < 0)
        g_string_append_c(out, '-');
    gssize start = (gssize)out->len;

    if (value != 0) {
        for (int zeros = scale; zeros < 0; zeros++)
            g_string_append_c(out, '0');
    }

    /* printf() cannot write 128 bits. The digits come lowest first, so each is inserted before the others. They go on
     * until there is one before the point. */
    int fraction_digits = MAX(scale, 0);
    for (int place = 0; value != 0 || place <= fraction_digits; place++) {
        if (place > 0 && place == fraction_digits)
            g_string_insert_c(out, start, '.');

        int digit = abs((int)(value % 10));
        g_string_insert_c(out, start, (char)('0' + digit));
        value /= 10;
    }
}

/* Whether `format` is that of a decimal of 128 bits: "d:PRECISION,SCALE", with or without ",128" after it. */
static bool is_decimal128(const char *format)
{
    const char *before_scale = strchr(format, ',');
    if (format[0] != 'd' || !before_scale)
        return false;

    const char *before_bits = strchr(before_scale + 1, ',');
    return !before_bits || strcmp(before_bits, ",128") == 0;
}

static void append_decimal128(GString *out, const Element *element)
{
    /* The value is copied out, because Arrow does not promise to align it to 16 bytes. */
    __int128 value;
    const char *values = element->array->buffers[BUFFER_VALUES];
    memcpy(&value, values + (size_t)element->position * sizeof value, sizeof value);

    int scale = (int)strtol(strchr(element->schema->format, ',') + 1, NULL, 10);
    append_scaled_integer(out, value, scale);
}

/* Whether `text` is read as exactly `value`, in single or in double precision. */
static bool reads_back_as(const char *text, double value, bool is_single)
{
    if (is_single)
        return strtof(text, NULL) == value;
    return strtod(text, NULL) == value;
}

/* Appends a float with the fewest digits that give it back, so that 0.1 is not written as 0.10000000000000001. */
static void append_float(GString *out, double value, bool is_single)
{
    if (isnan(value)) {
        g_string_append(out, "\"NaN\"");
        return;
    }
    if (isinf(value)) {
        g_string_append(out, value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }

    char text[G_ASCII_DTOSTR_BUF_SIZE];
    int fewest_digits = is_single ? FLT_DIG : DBL_DIG;
    for (int digits = fewest_digits; digits <= DBL_DECIMAL_DIG; digits++) {
        g_snprintf(text, sizeof text, "%.*g", digits, value);
        if (reads_back_as(text, value, is_single))
            break;
    }
    g_string_append(out, text);
}

/* Appends a string. Its bytes are not checked for being UTF-8, which the reader of the row does. */
static void append_string(GString *out, const Element *element, bool is_large)
{
    const uint8_t *bytes = element->array->buffers[BUFFER_BYTES];
    Span span = read_span(element, is_large);

    g_string_append_c(out, '"');
    for (int64_t i = span.first; i < span.end; i++) {
        if (bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\')
            g_string_append_printf(out, "\\u%04x", bytes[i]);
        else
            g_string_append_c(out, (char)bytes[i]);
    }
    g_string_append_c(out, '"');
}

static void append_binary(GString *out, const Element *element, bool is_large)
{
    const uint8_t *bytes = element->array->buffers[BUFFER_BYTES];
    Span span = read_span(element, is_large);

    g_string_append(out, "\"\\\\x");
    for (int64_t i = span.first; i < span.end; i++)
        g_string_append_printf(out, "%02x", bytes[i]);
    g_string_append_c(out, '"');
}

/* A date or a timestamp, as whole seconds since 1970 and a fraction that is never negative. */
typedef struct {
    int64_t seconds;
    int64_t fraction;
    int fraction_digits; /* 3 if the fraction counts milliseconds, and so on */
} UnixTime;

/* How many digits the fraction of a second has in a unit: milliseconds, microseconds, nanoseconds, or else seconds. */
static int count_fraction_digits(char unit)
{
    switch (unit) {
    case 'm':
        return 3;
    case 'u':
        return 6;
    case 'n':
        return 9;
    default:
        return 0;
    }
}

/* Reads a date or a timestamp. The third character of its format is its unit, in which D stands for days. */
static UnixTime read_time(const Element *element)
{
    char unit = element->schema->format[2];
    if (unit == 'D')
        return (UnixTime){.seconds = (int64_t)ELEMENT_AS(int32_t, element) * DAY_S};

    UnixTime time = {.fraction_digits = count_fraction_digits(unit)};
    int64_t units_per_second = 1;
    for (int i = 0; i < time.fraction_digits; i++)
        units_per_second *= 10;

    int64_t value = ELEMENT_AS(int64_t, element);
    time.seconds = value / units_per_second;
    time.fraction = value % units_per_second;

    /* Division rounds toward zero, which for a time before 1970 is the later second. */
    if (time.fraction < 0) {
        time.seconds--;
        time.fraction += units_per_second;
    }
    return time;
}

/* Appends the fraction of a second without its trailing zeros, or nothing if there is none. */
static void append_fraction(GString *out, UnixTime time)
{
    if (time.fraction == 0)
        return;

    while (time.fraction % 10 == 0) {
        time.fraction /= 10;
        time.fraction_digits--;
    }
    g_string_append_printf(out, ".%0*" G_GINT64_FORMAT, time.fraction_digits, time.fraction);
}

/* Appends a date, whose format is "td" and a unit, or a timestamp, whose format is "ts", a unit, a colon and its zone
 * if it has one. With a zone, the stored value is in UTC. */
static bool append_time(GString *out, const Element *element, GError **error)
{
    const char *format = element->schema->format;
    UnixTime time = read_time(element);
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time.seconds);
    if (!utc)
        return fail(error, ERROR_DATA, "a time in the Arrow stream is outside the years 1 to 9999");

    g_string_append_printf(out, "\"%04d-%02d-%02d", g_date_time_get_year(utc), g_date_time_get_month(utc),
                           g_date_time_get_day_of_month(utc));

    if (g_str_has_prefix(format, "ts")) {
        g_string_append_printf(out, " %02d:%02d:%02d", g_date_time_get_hour(utc), g_date_time_get_minute(utc),
                               g_date_time_get_second(utc));
        append_fraction(out, time);

        bool has_zone = strlen(format) > strlen("tsu:");
        if (has_zone)
            g_string_append(out, "+00");
    }

    g_string_append_c(out, '"');
    return true;
}

/* Appends a struct as an object. Each member is a child array, and has its value at the struct's own position. */
static bool append_struct(GString *out, const Element *element, GError **error)
{
    g_string_append_c(out, '{');
    for (int64_t i = 0; i < element->schema->n_children; i++) {
        const struct ArrowSchema *member = element->schema->children[i];
        if (i > 0)
            g_string_append_c(out, ',');

        /* A name that is not UTF-8 is left out. That makes the row invalid JSON, which its reader rejects. */
        g_autofree char *quoted_name = json_quote(member->name ?: "");
        if (quoted_name)
            g_string_append_printf(out, "%s:", quoted_name);

        if (!arrow_json_append(out, member, element->array->children[i], element->position, error))
            return false;
    }
    g_string_append_c(out, '}');
    return true;
}

/* Appends a list or a map as an array. The items of all lists are in one child array. */
static bool append_list(GString *out, const Element *element, bool is_large, GError **error)
{
    Span span = read_span(element, is_large);

    g_string_append_c(out, '[');
    for (int64_t i = span.first; i < span.end; i++) {
        if (i > span.first)
            g_string_append_c(out, ',');
        if (!arrow_json_append(out, element->schema->children[0], element->array->children[0], i, error))
            return false;
    }
    g_string_append_c(out, ']');
    return true;
}

/* Appends an element whose format is one letter. Returns false, having appended nothing, for any other type. */
static bool append_primitive(GString *out, const Element *element)
{
    char letter = element->schema->format[0];
    switch (letter) {
    case 'b':
        g_string_append(out, is_bit_set(element->array->buffers[BUFFER_VALUES], element->position) ? "true" : "false");
        return true;
    case 'c': /* integers of 8, 16, 32 and 64 bits, with a capital letter for unsigned ones */
    case 'C':
    case 's':
    case 'S':
    case 'i':
    case 'I':
    case 'l':
    case 'L':
        append_scaled_integer(out, read_integer(element), 0);
        return true;
    case 'f':
        append_float(out, ELEMENT_AS(float, element), true);
        return true;
    case 'g':
        append_float(out, ELEMENT_AS(double, element), false);
        return true;
    case 'u':
    case 'U':
        append_string(out, element, letter == 'U');
        return true;
    case 'z':
    case 'Z':
        append_binary(out, element, letter == 'Z');
        return true;
    default:
        return false;
    }
}

bool arrow_json_append(GString *out, const struct ArrowSchema *schema, const struct ArrowArray *array, int64_t index,
                       GError **error)
{
    Element element = {.schema = schema, .array = array, .position = array->offset + index};
    const char *format = schema->format;

    if (is_null(&element)) {
        g_string_append(out, "null");
        return true;
    }

    /* With a dictionary, the element is only the index of its value. */
    if (schema->dictionary)
        return arrow_json_append(out, schema->dictionary, array->dictionary, (int64_t)read_integer(&element), error);

    if (append_primitive(out, &element))
        return true;
    if (is_decimal128(format)) {
        append_decimal128(out, &element);
        return true;
    }
    if (g_str_has_prefix(format, "td") || g_str_has_prefix(format, "ts"))
        return append_time(out, &element, error);
    if (strcmp(format, "+s") == 0)
        return append_struct(out, &element, error);
    if (strcmp(format, "+l") == 0 || strcmp(format, "+m") == 0)
        return append_list(out, &element, false, error);
    if (strcmp(format, "+L") == 0)
        return append_list(out, &element, true, error);

    return fail(error, ERROR_PERMANENT, "the Arrow field \"%s\" has the format %s, which is not supported",
                schema->name ?: "", format);
}

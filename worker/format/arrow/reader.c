#include "worker/format/arrow/reader.h"

#include "common/base/error.h"
#include "common/base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct ArrowSchema Schema;
typedef struct ArrowArray Array;

#define element(type, array, index) (((const type *)(array)->buffers[1])[index])

static bool has_bit(const void *bits, int64_t index)
{
    return ((const uint8_t *)bits)[index / 8] >> (index % 8) & 1;
}

static __int128 read_integer(char format, const Array *array, int64_t at)
{
    switch (format) {
    case 'c':
        return element(int8_t, array, at);
    case 'C':
        return element(uint8_t, array, at);
    case 's':
        return element(int16_t, array, at);
    case 'S':
        return element(uint16_t, array, at);
    case 'i':
        return element(int32_t, array, at);
    case 'I':
        return element(uint32_t, array, at);
    case 'l':
        return element(int64_t, array, at);
    default:
        return element(uint64_t, array, at);
    }
}

static void append_decimal(GString *out, __int128 value, int scale)
{
    gssize start = (gssize)g_string_append(out, value < 0 ? "-" : "")->len;
    for (int place = MIN(scale, 0); place < 0 && value; place++)
        g_string_append_c(out, '0');
    for (int place = 0; value || place <= MAX(scale, 0); place++, value /= 10) {
        if (place && place == scale)
            g_string_insert_c(out, start, '.');
        g_string_insert_c(out, start, (char)('0' + abs((int)(value % 10))));
    }
}

/* With the fewest digits that give it back. */
static void append_float(GString *out, double value, bool is_single)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = is_single ? 6 : 15; digits <= 17; digits++)
        if (g_snprintf(text, sizeof text, "%.*g", digits, value) &&
            (is_single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    g_string_append(out, isnan(value)    ? "\"NaN\""
                         : !isinf(value) ? text
                         : value > 0     ? "\"Infinity\""
                                         : "\"-Infinity\"");
}

static void append_bytes(GString *out, char format, const Array *array, int64_t at)
{
    char offsets = g_ascii_isupper(format) ? 'l' : 'i';
    const uint8_t *bytes = array->buffers[2];
    bool is_text = g_ascii_tolower(format) == 'u';
    g_string_append(out, is_text ? "\"" : "\"\\\\x");
    for (int64_t i = (int64_t)read_integer(offsets, array, at); i < read_integer(offsets, array, at + 1); i++) {
        if (is_text && bytes[i] >= ' ' && bytes[i] != '"' && bytes[i] != '\\')
            g_string_append_c(out, (char)bytes[i]);
        else
            g_string_append_printf(out, is_text ? "\\u%04x" : "%02x", bytes[i]);
    }
    g_string_append_c(out, '"');
}

static bool append_time(GString *out, const char *format, const Array *array, int64_t at, GError **error)
{
    bool is_date = format[1] == 'd';
    int digits = format[2] == 'm' ? 3 : format[2] == 'u' ? 6 : format[2] == 'n' ? 9 : 0;
    int64_t per_second = 1,
            value = format[2] == 'D' ? element(int32_t, array, at) * INT64_C(86400) : element(int64_t, array, at);
    for (int i = 0; i < digits; i++)
        per_second *= 10;
    int64_t fraction = (value % per_second + per_second) % per_second;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(value / per_second - (value % per_second < 0));
    if (!time)
        return fail(error, ERROR_DATA, "a time in the Arrow stream is outside the years 1 to 9999");
    g_autofree char *text = g_date_time_format(time, is_date ? "-%m-%d" : "-%m-%d %T");
    g_string_append_printf(out, "\"%04d%s", g_date_time_get_year(time), text);
    for (; fraction && fraction % 10 == 0; digits--)
        fraction /= 10;
    if (fraction && !is_date)
        g_string_append_printf(out, ".%0*" G_GINT64_FORMAT, digits, fraction);
    g_string_append(out, !is_date && format[strlen("tsu:")] ? "+00\"" : "\"");
    return true;
}

static bool append_value(GString *out, const Schema *schema, const Array *array, int64_t index, GError **error);

static bool append_nested(GString *out, const Schema *schema, const Array *array, int64_t at, GError **error)
{
    bool is_struct = schema->format[1] == 's';
    char offsets = schema->format[1] == 'L' ? 'l' : 'i';
    int64_t first = is_struct ? 0 : (int64_t)read_integer(offsets, array, at),
            end = is_struct ? schema->n_children : (int64_t)read_integer(offsets, array, at + 1);
    g_string_append_c(out, is_struct ? '{' : '[');
    for (int64_t i = first; i < end; i++) {
        int64_t child = is_struct ? i : 0;
        g_autofree char *name = is_struct ? json_quote(schema->children[i]->name ?: "") : NULL;
        g_string_append_printf(out, "%s%s%s", i > first ? "," : "", name ?: "", name ? ":" : "");
        if (!append_value(out, schema->children[child], array->children[child], is_struct ? at : i, error))
            return false;
    }
    g_string_append_c(out, is_struct ? '}' : ']');
    return true;
}

static bool append_value(GString *out, const Schema *schema, const Array *array, int64_t index, GError **error)
{
    const char *format = schema->format, *scale = strchr(format, ',');
    int64_t at = array->offset + index;
    if (*format == 'n' || (array->null_count && array->buffers[0] && !has_bit(array->buffers[0], at)))
        g_string_append(out, "null");
    else if (schema->dictionary)
        return append_value(out, schema->dictionary, array->dictionary, (int64_t)read_integer(*format, array, at),
                            error);
    else if (*format == 'b')
        g_string_append(out, has_bit(array->buffers[1], at) ? "true" : "false");
    else if (strchr("cCsSiIlL", *format))
        append_decimal(out, read_integer(*format, array, at), 0);
    else if (strchr("fg", *format))
        append_float(out, *format == 'f' ? element(float, array, at) : element(double, array, at), *format == 'f');
    else if (strchr("uUzZ", *format))
        append_bytes(out, *format, array, at);
    else if (*format == 'd' && scale && (!strchr(scale + 1, ',') || g_str_has_suffix(format, ",128")))
        append_decimal(out, *(__int128 *)memcpy(&(__int128){0}, &element(char, array, at * 16), 16),
                       (int)strtol(scale + 1, NULL, 10));
    else if (*format == 't' && strchr("ds", format[1]))
        return append_time(out, format, array, at, error);
    else if (*format == '+' && strchr("slLm", format[1]))
        return append_nested(out, schema, array, at, error);
    else
        return fail(error, ERROR_PERMANENT, "the Arrow field \"%s\" has the format %s, which is not supported",
                    schema->name ?: "", format);
    return true;
}

static bool send_batches(struct ArrowArrayStream *stream, const Schema *schema, MessageSink sink, void *context,
                         GError **error)
{
    for (int64_t i = 0; i < schema->n_children; i++) {
        g_autofree char *name = json_quote(schema->children[i]->name ?: "");
        if (*schema->children[i]->format == 't')
            sink(context, "time", name);
    }
    g_autoptr(GString) row = g_string_new(NULL);
    for (Array array; stream->get_next(stream, &array) == 0;) {
        if (!array.release)
            return true;
        bool is_sent = true;
        for (int64_t i = 0; is_sent && i < array.length; i++)
            is_sent = append_value(g_string_truncate(row, 0), schema, &array, i, error) &&
                      (sink(context, "row", row->str) || fail(error, ERROR_TRANSIENT, "its reader has gone"));
        array.release(&array);
        if (!is_sent)
            return false;
    }
    return fail(error, ERROR_TRANSIENT, "the Arrow stream failed: %s",
                stream->get_last_error(stream) ?: "no reason given");
}

bool arrow_send_rows(struct ArrowArrayStream *stream, MessageSink sink, void *context, GError **error)
{
    Schema schema = {0};
    bool is_sent = stream->get_schema(stream, &schema) == 0
                       ? send_batches(stream, &schema, sink, context, error)
                       : fail(error, ERROR_TRANSIENT, "the Arrow stream gave no schema");
    if (schema.release)
        schema.release(&schema);
    stream->release(stream);
    return is_sent;
}

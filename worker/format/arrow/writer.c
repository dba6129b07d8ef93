#include "worker/format/arrow/writer.h"

#include "common/base/error.h"
#include "common/base/watermark.h"
#include "worker/format/arrow/flatbuffer.h"
#include "worker/format/json/raw_json.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* From Arrow's Schema.fbs and Message.fbs. */
enum { INT = 2, FLOAT = 3, BINARY = 4, UTF8 = 5, BOOL = 6, DECIMAL = 7, DATE = 8, TIMESTAMP = 10 };
enum { VERSION_5 = 4, SCHEMA = 1, RECORD_BATCH = 3, MICROSECOND = 2 };

enum { BATCH_BYTES = 1 << 20 };

typedef struct {
    const char *type;
    int kind, width;
} Layout;

static const Layout LAYOUTS[] = {
    {"^smallint$", INT, 2},
    {"^integer$", INT, 4},
    {"^bigint$", INT, 8},
    {"^real$", FLOAT, 4},
    {"^double precision$", FLOAT, 8},
    {"^boolean$", BOOL},
    {"^bytea$", BINARY},
    {"^date$", DATE, 4},
    {"^timestamp.* zone$", TIMESTAMP, 8},
    {"^numeric\\(([1-9]|[12]\\d|3[0-8]),\\d+\\)$", DECIMAL, 16},
    {"", UTF8},
};

typedef struct {
    const char *name, *type;
    const Layout *layout;
    int64_t nulls;
    GString *validity, *offsets, *values;
} Column;

struct ArrowWriter {
    FILE *file;
    Column *columns;
    size_t width, bytes;
    int64_t rows;
};

static bool has_offsets(const Column *column)
{
    return column->layout->kind == UTF8 || column->layout->kind == BINARY;
}

static void write_message(const ArrowWriter *writer, GString *flat, int kind, FlatPlace header, const GString *body)
{
    flat_finish(flat, flat_add_table(flat, {2, VERSION_5}, {1, kind}, {FLAT_OFFSET, header},
                                     {8, body ? (int64_t)body->len : 0}));
    fwrite((int32_t[]){-1, (int32_t)flat->len}, sizeof(int32_t), 2, writer->file);
    fwrite(flat->str, 1, flat->len, writer->file);
    if (body)
        fwrite(body->str, 1, body->len, writer->file);
}

static FlatPlace add_type(GString *flat, const Column *column)
{
    int width = column->layout->width;
    switch (column->layout->kind) {
    case INT:
        return flat_add_table(flat, {4, width * 8L}, {1, true});
    case FLOAT:
        return flat_add_table(flat, {2, width / 4});
    case DECIMAL:
        return flat_add_table(flat, {4, strtol(strchr(column->type, '(') + 1, NULL, 10)},
                              {4, strtol(strchr(column->type, ',') + 1, NULL, 10)});
    case DATE:
        return flat_add_table(flat, {2, 0});
    case TIMESTAMP: {
        FlatPlace zone = strstr(column->type, "without") ? 0 : flat_add_string(flat, "UTC");
        return flat_add_table(flat, {2, MICROSECOND}, {zone ? FLAT_OFFSET : 0, zone});
    }
    default:
        return flat_add_table(flat, {0});
    }
}

ArrowWriter *arrow_writer_new(const json_t *columns, FILE *file)
{
    size_t width = json_array_size(columns);
    ArrowWriter *writer = g_memdup2(&(ArrowWriter){file, g_new(Column, width), width}, sizeof(ArrowWriter));
    g_autoptr(GString) flat = g_string_new(NULL);
    g_autofree FlatPlace *fields = g_new(FlatPlace, width);
    for (size_t i = 0; i < width; i++) {
        const json_t *given = json_array_get(columns, i);
        Column *column = &writer->columns[i];
        *column = (Column){json_text(given, "name"), json_text(given, "type"),      LAYOUTS,           0,
                           g_string_new(NULL),       g_string_new_len("\0\0\0", 4), g_string_new(NULL)};
        while (!g_regex_match_simple(column->layout->type, column->type, 0, 0))
            column->layout++;
        FlatPlace name = flat_add_string(flat, column->name), type = add_type(flat, column),
                  children = flat_add_places(flat, NULL, 0);
        fields[i] = flat_add_table(flat, {FLAT_OFFSET, name}, {1, true}, {1, column->layout->kind}, {FLAT_OFFSET, type},
                                   {0}, {FLAT_OFFSET, children});
    }
    FlatPlace list = flat_add_places(flat, fields, (uint32_t)width);
    write_message(writer, flat, SCHEMA, flat_add_table(flat, {0}, {FLAT_OFFSET, list}), NULL);
    return writer;
}

static void move_buffer(GString *buffer, size_t kept, GString *body, GArray *spans)
{
    g_array_append_vals(spans, (int64_t[]){(int64_t)body->len, (int64_t)buffer->len}, 2);
    g_string_append_len(body, buffer->str, (gssize)buffer->len);
    while (body->len % sizeof(int64_t))
        g_string_append_c(body, '\0');
    g_string_truncate(buffer, kept);
}

static void write_batch(ArrowWriter *writer)
{
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(int64_t));
    for (Column *column = writer->columns; column < writer->columns + writer->width; column++) {
        g_array_append_vals(nodes, (int64_t[]){writer->rows, column->nulls}, 2);
        move_buffer(column->validity, 0, body, spans);
        if (has_offsets(column))
            move_buffer(column->offsets, sizeof(int32_t), body, spans);
        move_buffer(column->values, 0, body, spans);
        column->nulls = 0;
    }
    g_autoptr(GString) flat = g_string_new(NULL);
    FlatPlace node_list = flat_add_pairs(flat, (int64_t *)nodes->data, nodes->len / 2),
              span_list = flat_add_pairs(flat, (int64_t *)spans->data, spans->len / 2);
    write_message(writer, flat, RECORD_BATCH,
                  flat_add_table(flat, {8, writer->rows}, {FLAT_OFFSET, node_list}, {FLAT_OFFSET, span_list}), body);
    writer->rows = 0;
    writer->bytes = 0;
}

static void append_bit(GString *bits, int64_t index, bool is_set)
{
    if (index % 8 == 0)
        g_string_append_c(bits, '\0');
    ((uint8_t *)bits->str)[index / 8] |= (uint8_t)(is_set << index % 8);
}

/* A decimal comes with all the digits of its scale, so it is an integer once its point is left out. */
static bool parse_fixed(const Layout *layout, const char *text, __int128 *value)
{
    if (layout->kind == FLOAT)
        return layout->width == 4 ? memcpy(value, &(float){strtof(text, NULL)}, 4)
                                  : memcpy(value, &(double){strtod(text, NULL)}, 8);
    if (layout->kind == DATE || layout->kind == TIMESTAMP) {
        g_autoptr(GDateTime) time = watermark_parse_time(text);
        if (time)
            *value = layout->kind == DATE
                         ? g_date_time_to_unix(time) / 86400
                         : g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
        return time != NULL;
    }
    for (const char *digit = text; *digit; digit++)
        *value = g_ascii_isdigit(*digit) ? *value * 10 + (*text == '-' ? '0' - *digit : *digit - '0') : *value;
    return watermark_kind(text) == WATERMARK_NUMBER;
}

static bool append_value(Column *column, int64_t row, const char *text)
{
    GString *values = column->values;
    size_t start = values->len, size = text ? strlen(text) : 0;
    __int128 fixed = 0;
    append_bit(column->validity, row, text != NULL);
    column->nulls += !text;
    if (column->layout->kind == BOOL)
        append_bit(values, row, text && *text == 't');
    else if (column->layout->kind == BINARY && text)
        sodium_hex2bin((uint8_t *)g_string_set_size(values, start + size / 2 - 1)->str + start, size / 2 - 1, text + 2,
                       size - 2, NULL, NULL, NULL);
    else if (has_offsets(column))
        g_string_append(values, text ?: "");
    else if (!text || parse_fixed(column->layout, text, &fixed))
        g_string_append_len(values, (char *)&fixed, column->layout->width);
    else
        return false;
    if (has_offsets(column))
        g_string_append_len(column->offsets, (char *)&(int32_t){(int32_t)values->len}, sizeof(int32_t));
    return true;
}

bool arrow_writer_add(ArrowWriter *writer, const json_t *members, GError **error)
{
    for (Column *column = writer->columns; column < writer->columns + writer->width; column++) {
        const char *json = json_text(members, column->name);
        bool stays_json = g_str_has_prefix(column->type, "json") && g_strcmp0(json, "null") != 0;
        g_autofree char *text = stays_json ? g_strdup(json) : raw_json_unquote(json);
        if (!append_value(column, writer->rows, text))
            return fail(error, ERROR_DATA, "Arrow has no %s for \"%s\", in %s. Declare that field as text",
                        column->type, text, column->name);
        writer->bytes += strlen(json ?: "") + sizeof(int64_t);
    }
    writer->rows++;
    if (writer->bytes > BATCH_BYTES)
        write_batch(writer);
    return true;
}

void arrow_writer_close(ArrowWriter *writer, bool is_whole)
{
    if (is_whole && writer->rows)
        write_batch(writer);
    fwrite((int32_t[]){-1, is_whole ? 0 : 8}, sizeof(int32_t), 2, writer->file);
    for (Column *column = writer->columns; column < writer->columns + writer->width; column++) {
        g_string_free(column->validity, true);
        g_string_free(column->offsets, true);
        g_string_free(column->values, true);
    }
    g_free(writer->columns);
    g_free(writer);
}

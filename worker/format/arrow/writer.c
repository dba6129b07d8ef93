/* The tables that are built here, and the order of their fields, are those of Arrow's Message.fbs and Schema.fbs. */
#include "worker/format/arrow/writer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "worker/format/arrow/arrow_column.h"
#include "worker/format/arrow/flatbuffer.h"
#include "worker/format/json/raw_json.h"

/* Values of Arrow's enums. */
typedef enum { HEADER_SCHEMA = 1, HEADER_RECORD_BATCH = 3 } HeaderType;
enum { METADATA_VERSION_5 = 4 };
enum { PRECISION_SINGLE = 1, PRECISION_DOUBLE = 2 };
enum { DATE_UNIT_DAY = 0 };
enum { TIME_UNIT_MICROSECOND = 2 };

enum {
    CONTINUATION_MARKER = -1, /* every message begins with it */
    BUFFER_ALIGNMENT = 8,
    BATCH_BYTES = 1 << 20,
    VALUE_OVERHEAD_BYTES = 8, /* what a value is estimated to take beside its text */
};

struct ArrowWriter {
    FILE *file;
    ArrowColumn *columns;
    size_t width;

    /* The rows that have been added but not yet written. */
    int64_t row_count;
    size_t estimated_bytes;
};

/* Writes what stands before each message: the marker, and the size of its metadata. A size of 0 ends the stream. */
static void write_prefix(FILE *file, size_t metadata_size)
{
    int32_t prefix[] = {CONTINUATION_MARKER, (int32_t)metadata_size};
    fwrite(prefix, sizeof prefix[0], G_N_ELEMENTS(prefix), file);
}

/* Writes one message. `metadata` is an unfinished FlatBuffer that has the message's header at the place `header`. */
static void write_message(FILE *file, GString *metadata, HeaderType header_type, FlatPlace header, const GString *body)
{
    FlatField message[] = {
        flatbuffer_number(sizeof(int16_t), METADATA_VERSION_5),
        flatbuffer_number(sizeof(uint8_t), header_type),
        flatbuffer_reference(header),
        flatbuffer_number(sizeof(int64_t), (int64_t)body->len),
    };
    FlatPlace root = flatbuffer_add_table(metadata, message, G_N_ELEMENTS(message));
    flatbuffer_finish(metadata, root);

    write_prefix(file, metadata->len);
    fwrite(metadata->str, 1, metadata->len, file);
    fwrite(body->str, 1, body->len, file);
}

static FlatPlace add_int_type(GString *metadata, const ArrowColumn *column)
{
    FlatField fields[] = {
        flatbuffer_number(sizeof(int32_t), column->value_bytes * 8L), /* bitWidth */
        flatbuffer_number(sizeof(bool), true),                        /* is_signed */
    };
    return flatbuffer_add_table(metadata, fields, G_N_ELEMENTS(fields));
}

static FlatPlace add_float_type(GString *metadata, const ArrowColumn *column)
{
    FlatField precision = flatbuffer_number(sizeof(int16_t), PRECISION_DOUBLE);
    if (column->value_bytes == sizeof(float))
        precision.value = PRECISION_SINGLE;
    return flatbuffer_add_table(metadata, &precision, 1);
}

/* Adds the type for a column of numeric(PRECISION,SCALE). */
static FlatPlace add_decimal_type(GString *metadata, const ArrowColumn *column)
{
    long precision = strtol(strchr(column->postgres_type, '(') + 1, NULL, 10);
    long scale = strtol(strchr(column->postgres_type, ',') + 1, NULL, 10);
    FlatField fields[] = {
        flatbuffer_number(sizeof(int32_t), precision),
        flatbuffer_number(sizeof(int32_t), scale),
    };
    return flatbuffer_add_table(metadata, fields, G_N_ELEMENTS(fields));
}

static FlatPlace add_timestamp_type(GString *metadata, const ArrowColumn *column)
{
    FlatField zone = {.kind = FLAT_ABSENT};
    if (!g_str_has_suffix(column->postgres_type, "without time zone"))
        zone = flatbuffer_reference(flatbuffer_add_string(metadata, "UTC"));

    FlatField fields[] = {flatbuffer_number(sizeof(int16_t), TIME_UNIT_MICROSECOND), zone};
    return flatbuffer_add_table(metadata, fields, G_N_ELEMENTS(fields));
}

/* Adds the table that has the parameters of a column's type. A type that has none gets an empty table. */
static FlatPlace add_type(GString *metadata, const ArrowColumn *column)
{
    FlatField day_unit = flatbuffer_number(sizeof(int16_t), DATE_UNIT_DAY);
    FlatField nothing = {.kind = FLAT_ABSENT};

    switch (column->type) {
    case ARROW_TYPE_INT:
        return add_int_type(metadata, column);
    case ARROW_TYPE_FLOAT:
        return add_float_type(metadata, column);
    case ARROW_TYPE_DECIMAL:
        return add_decimal_type(metadata, column);
    case ARROW_TYPE_TIMESTAMP:
        return add_timestamp_type(metadata, column);
    case ARROW_TYPE_DATE:
        return flatbuffer_add_table(metadata, &day_unit, 1);
    default:
        return flatbuffer_add_table(metadata, &nothing, 1);
    }
}

/* Adds the table that describes one column of the schema, which Arrow calls a Field. */
static FlatPlace add_column_description(GString *metadata, const ArrowColumn *column)
{
    FlatPlace name = flatbuffer_add_string(metadata, column->name);
    FlatPlace type = add_type(metadata, column);
    FlatPlace no_children = flatbuffer_add_reference_vector(metadata, NULL, 0);

    FlatField fields[] = {
        flatbuffer_reference(name),
        flatbuffer_number(sizeof(bool), true),            /* nullable */
        flatbuffer_number(sizeof(uint8_t), column->type), /* which table `type` is */
        flatbuffer_reference(type),
        {.kind = FLAT_ABSENT}, /* dictionary */
        flatbuffer_reference(no_children),
    };
    return flatbuffer_add_table(metadata, fields, G_N_ELEMENTS(fields));
}

static void write_schema(const ArrowWriter *writer)
{
    g_autoptr(GString) metadata = g_string_new(NULL);
    g_autofree FlatPlace *descriptions = g_new(FlatPlace, writer->width);
    for (size_t i = 0; i < writer->width; i++)
        descriptions[i] = add_column_description(metadata, &writer->columns[i]);
    FlatPlace description_vector = flatbuffer_add_reference_vector(metadata, descriptions, (uint32_t)writer->width);

    FlatField fields[] = {
        {.kind = FLAT_ABSENT}, /* endianness, which is little by default */
        flatbuffer_reference(description_vector),
    };
    FlatPlace schema = flatbuffer_add_table(metadata, fields, G_N_ELEMENTS(fields));

    g_autoptr(GString) no_body = g_string_new(NULL);
    write_message(writer->file, metadata, HEADER_SCHEMA, schema, no_body);
}

ArrowWriter *arrow_writer_new(const json_t *columns, FILE *file)
{
    size_t width = json_array_size(columns);
    ArrowWriter *writer = g_new(ArrowWriter, 1);
    *writer = (ArrowWriter){.file = file, .columns = g_new(ArrowColumn, width), .width = width};

    for (size_t i = 0; i < width; i++) {
        const json_t *column = json_array_get(columns, i);
        arrow_column_init(&writer->columns[i], json_text(column, "name"), json_text(column, "type"));
    }

    write_schema(writer);
    return writer;
}

/* Appends one of a column's buffers to the body of a message, and its offset and length there to `locations`. */
static void append_buffer(GString *body, GArray *locations, const GString *buffer)
{
    FlatPair location = {.first = (int64_t)body->len, .second = (int64_t)buffer->len};
    g_array_append_val(locations, location);

    g_string_append_len(body, buffer->str, (gssize)buffer->len);
    while (body->len % BUFFER_ALIGNMENT != 0)
        g_string_append_c(body, '\0');
}

/* Writes the rows that have been added as one message, and empties the columns. The message's body is the buffers of
 * all columns. Its header has the length and the number of nulls of each column, and the location of each buffer. */
static void write_record_batch(ArrowWriter *writer)
{
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GArray) counts = g_array_new(false, false, sizeof(FlatPair));
    g_autoptr(GArray) locations = g_array_new(false, false, sizeof(FlatPair));

    for (size_t i = 0; i < writer->width; i++) {
        ArrowColumn *column = &writer->columns[i];
        FlatPair count = {.first = column->length, .second = column->null_count};
        g_array_append_val(counts, count);

        append_buffer(body, locations, column->validity);
        if (column->offsets)
            append_buffer(body, locations, column->offsets);
        append_buffer(body, locations, column->values);
        arrow_column_reset(column);
    }

    g_autoptr(GString) metadata = g_string_new(NULL);
    FlatPlace count_vector = flatbuffer_add_pair_vector(metadata, (const FlatPair *)counts->data, counts->len);
    FlatPlace location_vector = flatbuffer_add_pair_vector(metadata, (const FlatPair *)locations->data, locations->len);
    FlatField fields[] = {
        flatbuffer_number(sizeof(int64_t), writer->row_count),
        flatbuffer_reference(count_vector),
        flatbuffer_reference(location_vector),
    };
    FlatPlace header = flatbuffer_add_table(metadata, fields, G_N_ELEMENTS(fields));
    write_message(writer->file, metadata, HEADER_RECORD_BATCH, header, body);

    writer->row_count = 0;
    writer->estimated_bytes = 0;
}

/* Returns a column's value as PostgreSQL spells it, given its JSON, or NULL for a null. The caller frees the result. */
static char *value_from_json(const ArrowColumn *column, const char *json)
{
    /* In a column of json or jsonb, the quotes of a string are part of the value. */
    if (g_str_has_prefix(column->postgres_type, "json") && g_strcmp0(json, "null") != 0)
        return g_strdup(json);
    return raw_json_unquote(json);
}

bool arrow_writer_add(ArrowWriter *writer, const json_t *members, GError **error)
{
    for (size_t i = 0; i < writer->width; i++) {
        ArrowColumn *column = &writer->columns[i];
        const char *json = json_text(members, column->name);
        g_autofree char *text = value_from_json(column, json);
        if (!arrow_column_append(column, text))
            return fail(error, ERROR_DATA, "Arrow has no %s for \"%s\", in %s. Declare that field as text",
                        column->postgres_type, text, column->name);

        writer->estimated_bytes += VALUE_OVERHEAD_BYTES;
        if (json)
            writer->estimated_bytes += strlen(json);
    }

    writer->row_count++;
    if (writer->estimated_bytes > BATCH_BYTES)
        write_record_batch(writer);
    return true;
}

void arrow_writer_close(ArrowWriter *writer, bool is_whole)
{
    if (is_whole) {
        if (writer->row_count > 0)
            write_record_batch(writer);
        write_prefix(writer->file, 0);
    } else {
        /* Readers accept a stream that merely stops between messages. So announce metadata, and never write it. */
        write_prefix(writer->file, BUFFER_ALIGNMENT);
    }

    for (size_t i = 0; i < writer->width; i++)
        arrow_column_clear(&writer->columns[i]);
    g_free(writer->columns);
    g_free(writer);
}

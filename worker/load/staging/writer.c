#include "worker/load/staging/writer.h"

#include "common/protocol/accumulator.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/layout.h"
#include "worker/load/staging/misfit.h"
#include "worker/load/staging/staging.h"

enum { FLUSH_BYTES = 64 * 1024, TAG_FIELDS = 3, SAMPLE_ROWS = 1000, SAMPLE_BYTES = 1 << 20 };

struct Writer {
    const TargetSession *load;
    json_t *accumulator;
    RowFormat format;
    int16_t fields;
    int32_t batch, attempt;
    char *tag; /* those two, for the text format */
    int64_t rows;
    bool is_copying, is_untyped, takes_misfits;
    GString *buffer;

    GArray *sample; /* copies of the JSON rows that came before the COPY began */
    GStringChunk *names;
    size_t sample_bytes;
    Layout *layout;
};

static void row_clear(void *data)
{
    Row *row = data;
    g_free((void *)row->data);
    g_array_unref((GArray *)row->cells);
    g_string_free((GString *)row->texts, true);
}

Writer *writer_new(const TargetSession *load, json_t *accumulator)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){
        .load = load,
        .accumulator = accumulator,
        .format = (RowFormat)json_int(load->plan, "format"),
        .fields = (int16_t)(json_int(load->plan, "width") + TAG_FIELDS),
        .batch = (int32_t)json_int(load->order, "batch"),
        .attempt = (int32_t)json_int(load->order, "attempt"),
        .takes_misfits = misfits_are_possible(load),
        .buffer = g_string_sized_new(2 * (size_t)FLUSH_BYTES),
        .sample = g_array_new(false, false, sizeof(Row)),
        .names = g_string_chunk_new(1024),
    };
    writer->tag = g_strdup_printf("\t%d\t%d\t", writer->batch, writer->attempt);
    g_array_set_clear_func(writer->sample, row_clear);
    return writer;
}

void writer_free(Writer *writer)
{
    g_free(writer->tag);
    g_string_free(writer->buffer, true);
    g_array_unref(writer->sample);
    g_string_chunk_free(writer->names);
    g_clear_pointer(&writer->layout, layout_free);
    g_free(writer);
}

static void append(GString *buffer, const void *bytes, size_t size)
{
    g_string_append_len(buffer, bytes, (gssize)size);
}

static void append_binary_row(const Writer *writer, const Row *row)
{
    append(writer->buffer, &(int16_t){GINT16_TO_BE(writer->fields)}, sizeof(int16_t));
    append(writer->buffer, row->data, row->size);
    struct __attribute__((packed)) {
        int32_t batch_size, batch, attempt_size, attempt, row_size;
        int64_t row;
    } tag = {GINT32_TO_BE(4), GINT32_TO_BE(writer->batch), GINT32_TO_BE(4), GINT32_TO_BE(writer->attempt),
             GINT32_TO_BE(8), GINT64_TO_BE(writer->rows)};
    append(writer->buffer, &tag, sizeof tag);
}

static void append_text_row(Writer *writer, const Row *row)
{
    if (writer->layout)
        writer->is_untyped |= !layout_append_row(writer->layout, row, writer->buffer) && !row->fault;
    else
        append(writer->buffer, row->data, row->size);
    char digits[sizeof "9223372036854775807"], *end = digits + sizeof digits, *first = end;
    for (int64_t rest = row->number ?: writer->rows; rest; rest /= 10)
        *--first = (char)('0' + rest % 10);
    append(g_string_append(writer->buffer, writer->tag), first, (size_t)(end - first));

    if (writer->takes_misfits) {
        misfits_append(writer->buffer, row->misfits);
        misfits_raise_flags(writer->accumulator, row->misfits);
    }
    g_string_append_c(writer->buffer, '\n');
}

static bool flush(const Writer *writer, GError **error)
{
    bool written = db_copy_write(writer->load->db, writer->buffer->str, writer->buffer->len, error);
    g_string_truncate(writer->buffer, 0);
    return written;
}

static bool copy_row(Writer *writer, const Row *row, GError **error)
{
    writer->rows++;
    if (writer->format == ROWS_COPY_BINARY)
        append_binary_row(writer, row);
    else
        append_text_row(writer, row);
    return writer->buffer->len < FLUSH_BYTES || flush(writer, error);
}

/* Not before the first row, so that an empty batch costs nothing and a slow source holds no lock. */
static bool begin_copy(Writer *writer, GError **error)
{
    const TargetSession *load = writer->load;
    if (!staging_require(load, error) ||
        (writer->format == ROWS_JSON && !(writer->layout = layout_get_or_create(load, writer->sample, error))))
        return false;
    g_autofree char *columns =
        writer->layout ? g_strdup_printf("(%s, " STAGING_TAGS ")", layout_columns(writer->layout)) : NULL;
    bool is_binary = writer->format == ROWS_COPY_BINARY;
    if (is_binary)
        copy_line_append_binary_header(writer->buffer);
    writer->is_copying = target_exec(load, NULL, error, "COPY {{staging}} {{columns}} FROM STDIN (FORMAT {{format}})",
                                     "columns", columns ?: "", "format", is_binary ? "binary" : "text");
    for (unsigned i = 0; writer->is_copying && i < writer->sample->len; i++)
        if (!copy_row(writer, &g_array_index(writer->sample, Row, i), error))
            return false;
    return writer->is_copying;
}

static bool take_as_sample(Writer *writer, const Row *row)
{
    if (writer->format != ROWS_JSON)
        return false;
    writer->sample_bytes += row->size + row->texts->len;
    if ((writer->sample->len && writer->sample_bytes > SAMPLE_BYTES) || writer->sample->len == SAMPLE_ROWS)
        return false;
    Row copy = {g_memdup2(row->data, row->size),
                row->size,
                NULL,
                g_array_copy((GArray *)row->cells),
                g_string_new_len(row->texts->str, (gssize)row->texts->len),
                row->fault ? "" : NULL,
                row->number};
    for (unsigned i = 0; i < copy.cells->len; i++) { /* the sample may outlast whoever owns them */
        Cell *cell = &g_array_index(copy.cells, Cell, i);
        cell->name = g_string_chunk_insert_const(writer->names, cell->name);
    }
    g_array_append_val(writer->sample, copy);
    return true;
}

bool writer_add(Writer *writer, const Row *row, GError **error)
{
    if (!writer->is_copying && take_as_sample(writer, row))
        return true;
    return ((writer->is_copying || begin_copy(writer, error)) && copy_row(writer, row, error)) ||
           fail_while(error, "staging rows");
}

bool writer_commit(Writer *writer, GError **error)
{
    if (!writer->is_copying && !writer->sample->len)
        return true;
    if (!writer->is_copying && !begin_copy(writer, error))
        return fail_while(error, "staging rows");
    if (writer->format == ROWS_COPY_BINARY)
        append(writer->buffer, &(int16_t){-1}, sizeof(int16_t));
    if (writer->is_untyped)
        accumulator_raise_flag(writer->accumulator, "untyped");
    return (flush(writer, error) && db_copy_finish(writer->load->db, error)) || fail_while(error, "staging rows");
}

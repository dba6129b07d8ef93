#include "worker/load/staging/writer.h"

#include "common/db/sqlstate.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/layout.h"
#include "worker/load/staging/misfit.h"
#include "worker/load/staging/staging.h"

enum {
    FLUSH_BYTES = 64 * 1024, /* what the stream whose COPY is open gathers before it is sent */
    SWITCH_BYTES = 1 << 20,  /* what any other stream gathers before it gets a COPY */
    TAG_FIELDS = 3,          /* see STAGING_TAGS */
    SAMPLE_ROWS = 1000,
    SAMPLE_BYTES = 1 << 20,
};

/* What the writer has for one stream. */
typedef struct {
    const Staging *staging;
    RowFormat format;
    GString *buffer; /* whole rows in COPY's format, which have not been sent */
    Layout *layout;  /* for JSON rows, once it is known */
} Output;

struct Writer {
    Db *db;
    Accumulator *accumulator;
    int32_t batch;
    int32_t attempt;
    char *text_tags; /* the batch and the attempt, between tabs, as a row of the text format has them */
    int64_t rows;

    GArray *outputs; /* of Output, one for each stream */
    Output *copying; /* the one whose COPY is open, or NULL */

    /* The first JSON rows are held back, since the layout is made from them. */
    GArray *sample; /* of Row */
    GStringChunk *sample_names;
    size_t sample_bytes;
};

static void output_clear(void *data)
{
    Output *output = data;
    g_string_free(output->buffer, true);
    g_clear_pointer(&output->layout, layout_free);
}

static void sample_row_clear(void *data)
{
    Row *row = data;
    g_free((void *)row->data);
    g_array_unref((GArray *)row->cells);
    g_string_free((GString *)row->texts, true);
}

Writer *writer_new(const TargetSession *session, const BatchAttempt *attempt, Accumulator *accumulator)
{
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){
        .db = session->db,
        .accumulator = accumulator,
        .batch = (int32_t)attempt->number,
        .attempt = (int32_t)attempt->attempt,
        .outputs = g_array_new(false, false, sizeof(Output)),
        .sample = g_array_new(false, false, sizeof(Row)),
        .sample_names = g_string_chunk_new(1024),
    };
    writer->text_tags = g_strdup_printf("\t%d\t%d\t", writer->batch, writer->attempt);
    g_array_set_clear_func(writer->outputs, output_clear);
    g_array_set_clear_func(writer->sample, sample_row_clear);

    list_each (const Staging, staging, session->stagings) {
        Output output = {.staging = staging, .format = staging->stream->format, .buffer = g_string_new(NULL)};
        g_array_append_val(writer->outputs, output);
    }
    return writer;
}

void writer_free(Writer *writer)
{
    g_free(writer->text_tags);
    g_array_unref(writer->outputs);
    g_array_unref(writer->sample);
    g_string_chunk_free(writer->sample_names);
    g_free(writer);
}

static void append(GString *buffer, const void *bytes, size_t size)
{
    g_string_append_len(buffer, bytes, (gssize)size);
}

/* A binary row is the number of its fields, and then each field's size and bytes, all in network order. */
static void append_binary_row(const Writer *writer, Output *output, const Row *row)
{
    const Stream *stream = output->staging->stream;
    int16_t field_count = GINT16_TO_BE((int16_t)(stream->width + TAG_FIELDS + stream->may_have_misfits));
    struct __attribute__((packed)) {
        int32_t batch_size;
        int32_t batch;
        int32_t attempt_size;
        int32_t attempt;
        int32_t number_size;
        int64_t number;
    } tags = {
        .batch_size = GINT32_TO_BE(sizeof(int32_t)),
        .batch = GINT32_TO_BE(writer->batch),
        .attempt_size = GINT32_TO_BE(sizeof(int32_t)),
        .attempt = GINT32_TO_BE(writer->attempt),
        .number_size = GINT32_TO_BE(sizeof(int64_t)),
        .number = GINT64_TO_BE(row->number ?: writer->rows),
    };

    append(output->buffer, &field_count, sizeof field_count);
    append(output->buffer, row->data, row->size);
    append(output->buffer, &tags, sizeof tags);
    if (stream->may_have_misfits)
        misfits_append_binary(output->buffer, row->misfits, writer->accumulator);
}

/* Appends a positive number. This runs for every row, where printf() would cost as much as the rest of the row. */
static void append_number(GString *buffer, int64_t number)
{
    char digits[sizeof "9223372036854775807"];
    char *end = digits + sizeof digits;
    char *first = end;
    for (int64_t rest = number; rest; rest /= 10)
        *--first = (char)('0' + rest % 10);
    append(buffer, first, (size_t)(end - first));
}

static void append_text_row(const Writer *writer, Output *output, const Row *row)
{
    if (output->layout) {
        bool is_typed = layout_append_row(output->layout, row, output->buffer, writer->accumulator->misfit_fields);
        if (!is_typed && row->operation != ROW_INVALID)
            writer->accumulator->has_untyped_rows = true;
    } else {
        append(output->buffer, row->data, row->size);
    }

    g_string_append(output->buffer, writer->text_tags);
    append_number(output->buffer, row->number ?: writer->rows);
    if (output->staging->stream->has_send_times) {
        g_string_append_c(output->buffer, '\t');
        append_number(output->buffer, MAX(row->sent_at_ms, 1));
    }

    if (output->staging->stream->may_have_misfits)
        misfits_append(output->buffer, row->misfits, writer->accumulator);
    g_string_append_c(output->buffer, '\n');
}

/* Sends the buffer of the stream whose COPY is open. */
static bool flush(const Writer *writer, GError **error)
{
    GString *buffer = writer->copying->buffer;
    bool is_sent = db_copy_write(writer->db, buffer->str, buffer->len, error);
    g_string_truncate(buffer, 0);
    return is_sent;
}

/* A type that Tidemark has made takes every value that the source's did when the run was planned. So if it has refused
 * one, the source has changed a label or a check since, and this turns `error` into a call for a new plan. */
static void blame_changed_type(const Stream *stream, GError **error)
{
    if (!error || !stream->made_type_fields)
        return;
    if (!error_has_sqlstate(*error, SQLSTATE_INVALID_TEXT_REPRESENTATION) &&
        !error_has_sqlstate(*error, SQLSTATE_CHECK_VIOLATION))
        return;

    g_autoptr(GError) cause = g_steal_pointer(error);
    error_set(error, ERROR_STALE_PLAN, "an enum or a domain has changed during the run: %s", cause->message);
    error_set_summary(error, error_summary(cause));
}

/* Sends the rest of the open COPY, if there is one, and ends it, which commits its rows. After a failure, the writer
 * can only be freed. */
static bool end_copy(Writer *writer, GError **error)
{
    if (!writer->copying)
        return true;

    if (writer->copying->format == ROWS_COPY_BINARY) {
        const int16_t trailer = -1; /* the same in either byte order */
        append(writer->copying->buffer, &trailer, sizeof trailer);
    }
    if (!flush(writer, error))
        return false;

    const Stream *stream = writer->copying->staging->stream;
    writer->copying = NULL;
    if (db_copy_finish(writer->db, error))
        return true;

    blame_changed_type(stream, error);
    return false;
}

/* Ends any COPY that is open, and begins one for `output`. */
static bool begin_copy(Writer *writer, Output *output, GError **error)
{
    const Staging *staging = output->staging;
    if (!end_copy(writer, error))
        return false;
    if (!staging_require(staging, error))
        return false;

    g_autofree char *columns = NULL;
    const char *sent_at = staging->stream->has_send_times ? ", " STAGING_SENT_AT : "";
    if (output->layout)
        columns = g_strdup_printf("(%s, " STAGING_TAGS "%s)", layout_columns(output->layout), sent_at);
    bool is_binary = output->format == ROWS_COPY_BINARY;
    if (!target_exec(staging->session, NULL, error, "COPY {{staging}} {{columns}} FROM STDIN (FORMAT {{format}})",
                     "staging", staging->table, "columns", columns ?: "", "format", is_binary ? "binary" : "text"))
        return false;
    writer->copying = output;

    if (is_binary) {
        g_autoptr(GString) header = g_string_new(NULL);
        copy_line_append_binary_header(header);
        g_string_prepend_len(output->buffer, header->str, (gssize)header->len);
    }
    return true;
}

static bool buffer_row(Writer *writer, Output *output, const Row *row, GError **error)
{
    writer->rows++;
    if (output->format == ROWS_COPY_BINARY)
        append_binary_row(writer, output, row);
    else
        append_text_row(writer, output, row);

    /* No COPY begins before the first row, so that an empty batch costs nothing and a slow source holds no lock. */
    if (output != writer->copying) {
        if (writer->copying && output->buffer->len < SWITCH_BYTES)
            return true;
        if (!begin_copy(writer, output, error))
            return false;
    }

    if (output->buffer->len < FLUSH_BYTES)
        return true;
    return flush(writer, error);
}

/* Keeps a copy of a JSON row in the sample. Returns false, and keeps nothing, if the sample is full. */
static bool add_to_sample(Writer *writer, const Row *row)
{
    writer->sample_bytes += row->size + row->texts->len;
    bool is_too_large = writer->sample->len > 0 && writer->sample_bytes > SAMPLE_BYTES;
    if (is_too_large || writer->sample->len == SAMPLE_ROWS)
        return false;

    Row copy = {
        .operation = row->operation,
        .data = g_memdup2(row->data, row->size),
        .size = row->size,
        .cells = g_array_copy((GArray *)row->cells),
        .texts = g_string_new_len(row->texts->str, (gssize)row->texts->len),
        .number = row->number,
        .sent_at_ms = row->sent_at_ms,
    };

    /* The sample may outlast the parser that owns the fields' names. */
    for (unsigned i = 0; i < copy.cells->len; i++) {
        Cell *cell = &g_array_index(copy.cells, Cell, i);
        cell->name = g_string_chunk_insert_const(writer->sample_names, cell->name);
    }
    g_array_append_val(writer->sample, copy);
    return true;
}

/* Gets the layout of the JSON stream, which is made from the sample if no other batch has made it, and passes the
 * sample's rows on. */
static bool release_sample(Writer *writer, Output *output, GError **error)
{
    if (!end_copy(writer, error))
        return false;
    if (!staging_require(output->staging, error))
        return false;
    output->layout = layout_get_or_create(output->staging, writer->sample, error);
    if (!output->layout)
        return false;

    for (unsigned i = 0; i < writer->sample->len; i++)
        if (!buffer_row(writer, output, &g_array_index(writer->sample, Row, i), error))
            return false;
    g_array_set_size(writer->sample, 0);
    return true;
}

bool writer_add(Writer *writer, const Row *row, GError **error)
{
    Output *output = &g_array_index(writer->outputs, Output, row->stream);
    if (output->format == ROWS_JSON && !output->layout) {
        if (add_to_sample(writer, row))
            return true;
        if (!release_sample(writer, output, error))
            return fail_while(error, "staging rows");
    }

    if (!buffer_row(writer, output, row, error))
        return fail_while(error, "staging rows");
    return true;
}

static bool send_all(Writer *writer, GError **error)
{
    /* Only the first stream can have JSON rows. */
    if (writer->sample->len && !release_sample(writer, &g_array_index(writer->outputs, Output, 0), error))
        return false;
    if (!end_copy(writer, error))
        return false;

    for (unsigned i = 0; i < writer->outputs->len; i++) {
        Output *output = &g_array_index(writer->outputs, Output, i);
        if (!output->buffer->len)
            continue;
        if (!begin_copy(writer, output, error))
            return false;
        if (!end_copy(writer, error))
            return false;
    }
    return true;
}

bool writer_commit(Writer *writer, GError **error)
{
    if (!send_all(writer, error))
        return fail_while(error, "staging rows");
    return true;
}

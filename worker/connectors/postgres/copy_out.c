/* The server sends one message for each row. In the text format, that is the fields with tabs between, and a newline.
 * In the binary format it is
 *
 *   int16   the number of fields
 *   int32   the length of the first field in bytes, or -1 for NULL
 *   ...     that many bytes, and then the next field
 *
 * with all integers big-endian. The first binary message has a header in front, and the last is a lone int16 of -1. */
#include "worker/connectors/postgres/copy_out.h"

enum {
    BINARY_HEADER_BYTES = 19,
    FIELD_COUNT_BYTES = sizeof(int16_t),
    FIELD_LENGTH_BYTES = sizeof(int32_t),
};

/* The state of one COPY. Its buffers are used again for each row. */
typedef struct {
    Batch *batch;
    bool lists_unread; /* the rows go to Batch.unread, and not to Batch.emit */
    bool is_past_header;
    int64_t row_count;

    size_t watermark_count;
    GString **buffers;       /* one for each watermark */
    const char **watermarks; /* of the current row: each the text in its buffer, or NULL */
} CopyReader;

/* Sets the current row's watermark number `index` to a copy of the `size` bytes at `text`. */
static void set_watermark(CopyReader *reader, size_t index, const char *text, size_t size)
{
    GString *buffer = reader->buffers[index];
    g_string_truncate(buffer, 0);
    g_string_append_len(buffer, text, (gssize)size);
    reader->watermarks[index] = buffer->str;
}

/* Gives the runner the row whose fields, without the watermarks, are the bytes from `start` up to `end`. */
static bool emit_row(CopyReader *reader, const char *start, const char *end, GError **error)
{
    Batch *batch = reader->batch;
    Row row = {.data = start, .size = (size_t)(end - start), .watermarks = reader->watermarks};
    reader->row_count++;

    if (reader->lists_unread)
        return batch->unread.emit(&batch->unread, &row, error);
    return batch->emit(batch, &row, error);
}

static bool fail_malformed(GError **error)
{
    return fail(error, ERROR_PERMANENT, "the server sent a malformed row");
}

/* A DbCopyReader for the binary format: takes the watermarks off one message's row, and emits the rest. */
static bool read_binary_message(void *context, const char *data, size_t size, GError **error)
{
    CopyReader *reader = context;
    const char *next = data;
    const char *end = data + size;

    if (!reader->is_past_header) {
        next += MIN(size, BINARY_HEADER_BYTES);
        reader->is_past_header = true;
    }

    /* Every row has a field, so a message with nothing after the count is the one that ends the data. */
    if (end - next <= FIELD_COUNT_BYTES)
        return true;
    next += FIELD_COUNT_BYTES;

    for (size_t i = 0; i < reader->watermark_count; i++) {
        if (end - next < FIELD_LENGTH_BYTES)
            return fail_malformed(error);
        int32_t big_endian_length;
        memcpy(&big_endian_length, next, FIELD_LENGTH_BYTES);
        int32_t length = GINT32_FROM_BE(big_endian_length);
        next += FIELD_LENGTH_BYTES;

        if (length < 0) {
            reader->watermarks[i] = NULL;
            continue;
        }
        if (end - next < length)
            return fail_malformed(error);
        set_watermark(reader, i, next, (size_t)length);
        next += length;
    }

    return emit_row(reader, next, end, error);
}

/* A DbCopyReader for the text format: takes the watermarks off one line, and emits the rest without its newline. */
static bool read_text_message(void *context, const char *data, size_t size, GError **error)
{
    CopyReader *reader = context;
    const char *next = data;
    const char *newline = data + size - 1;

    for (size_t i = 0; i < reader->watermark_count; i++) {
        const char *tab = memchr(next, '\t', (size_t)(newline - next));
        if (!tab)
            return fail_malformed(error);
        size_t length = (size_t)(tab - next);

        /* NULL is written \N. Any other backslash is an escape in a text. Such a watermark is taken for NULL too and
         * not decoded, which can only hold the checkpoint back. */
        bool has_backslash = memchr(next, '\\', length) != NULL;
        if (has_backslash)
            reader->watermarks[i] = NULL;
        else
            set_watermark(reader, i, next, length);
        next = tab + 1;
    }

    return emit_row(reader, next, newline, error);
}

/* Returns a reader for `copy`, which the caller clears. With no watermarks, its two arrays are NULL. */
static CopyReader make_copy_reader(const CopyOut *copy, Batch *batch)
{
    CopyReader reader = {
        .batch = batch,
        .lists_unread = copy->lists_unread,
        .watermark_count = copy->watermark_count,
        .buffers = g_new0(GString *, copy->watermark_count),
        .watermarks = g_new0(const char *, copy->watermark_count),
    };
    for (size_t i = 0; i < reader.watermark_count; i++)
        reader.buffers[i] = g_string_new(NULL);
    return reader;
}

static void copy_reader_clear(CopyReader *reader)
{
    for (size_t i = 0; i < reader->watermark_count; i++)
        g_string_free(reader->buffers[i], true);
    g_free(reader->buffers);
    g_free(reader->watermarks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CopyReader, copy_reader_clear)

bool copy_out_emit_rows(Db *db, const CopyOut *copy, Batch *batch, int64_t *row_count, GError **error)
{
    const char *format = "text";
    DbCopyReader read_message = read_text_message;
    if (copy->is_binary) {
        format = "binary";
        read_message = read_binary_message;
    }

    g_auto(CopyReader) reader = make_copy_reader(copy, batch);
    g_autofree char *sql = g_strdup_printf("COPY (%s) TO STDOUT (FORMAT %s)", copy->select, format);
    if (!db_copy_read(db, sql, read_message, &reader, error))
        return false;

    *row_count = reader.row_count;
    return true;
}

#include "worker/load/staging/list_writer.h"

#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/staging.h"

/* Rows are gathered until there are this many bytes to send. */
enum { FLUSH_BYTES = 64 * 1024 };

/* What stands in place of a row's field count at the end of COPY's binary format. */
static const int16_t BINARY_TRAILER = -1;

struct ListWriter {
    const TargetSession *session;
    char *table;
    const char *activity;
    bool is_binary;
    int16_t field_count; /* in network byte order, as it begins each binary row */
    bool is_copying;     /* a COPY is open */
    GString *buffer;     /* what has not been sent yet */
};

ListWriter *list_writer_new(const TargetSession *session, char *table, RowFormat format, size_t field_count,
                            const char *activity)
{
    ListWriter *writer = g_new(ListWriter, 1);
    *writer = (ListWriter){
        .session = session,
        .table = table,
        .activity = activity,
        .is_binary = format == ROWS_COPY_BINARY,
        .field_count = GINT16_TO_BE((int16_t)field_count),
        .buffer = g_string_new(NULL),
    };
    return writer;
}

void list_writer_free(ListWriter *writer)
{
    g_string_free(writer->buffer, true);
    g_free(writer->table);
    g_free(writer);
}

static bool begin_copy(ListWriter *writer, GError **error)
{
    /* The list is dropped together with staging, so one check serves for both. */
    const TargetSession *session = writer->session;
    if (!staging_require(session->stagings->pdata[0], error))
        return false;

    const char *format = writer->is_binary ? "binary" : "text";
    if (!target_exec(session, NULL, error, "COPY {{list}} FROM STDIN (FORMAT {{format}})", "list", writer->table,
                     "format", format))
        return false;

    writer->is_copying = true;
    if (writer->is_binary)
        copy_line_append_binary_header(writer->buffer);
    return true;
}

/* Sends the buffer to the open COPY, and empties it. */
static bool flush(ListWriter *writer, GError **error)
{
    bool is_written = db_copy_write(writer->session->db, writer->buffer->str, writer->buffer->len, error);
    g_string_truncate(writer->buffer, 0);
    return is_written;
}

bool list_writer_add(ListWriter *writer, const Row *row, GError **error)
{
    if (!writer->is_copying && !begin_copy(writer, error))
        return fail_while(error, "%s", writer->activity);

    /* A row comes with neither the count that begins a binary row nor the newline that ends a line of text. */
    if (writer->is_binary) {
        g_string_append_len(writer->buffer, (const char *)&writer->field_count, sizeof writer->field_count);
        g_string_append_len(writer->buffer, row->data, (gssize)row->size);
    } else {
        g_string_append_len(writer->buffer, row->data, (gssize)row->size);
        g_string_append_c(writer->buffer, '\n');
    }

    if (writer->buffer->len >= FLUSH_BYTES && !flush(writer, error))
        return fail_while(error, "%s", writer->activity);
    return true;
}

bool list_writer_commit(ListWriter *writer, GError **error)
{
    if (!writer->is_copying)
        return true;
    writer->is_copying = false;

    if (writer->is_binary)
        g_string_append_len(writer->buffer, (const char *)&BINARY_TRAILER, sizeof BINARY_TRAILER);
    if (!flush(writer, error))
        return fail_while(error, "%s", writer->activity);
    if (!db_copy_finish(writer->session->db, error))
        return fail_while(error, "%s", writer->activity);
    return true;
}

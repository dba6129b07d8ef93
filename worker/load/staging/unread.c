#include "worker/load/staging/unread.h"

#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/staging.h"

enum { FLUSH_BYTES = 64 * 1024 };

struct UnreadWriter {
    const TargetSession *load;
    bool is_binary;
    int16_t field_count; /* in network order, as it begins a binary row */
    bool is_copying;
    GString *buffer;
};

UnreadDetail unread_detail(const TargetSession *load)
{
    return (UnreadDetail)json_int(load->plan, "unread_detail");
}

char *unread_table(const TargetSession *load)
{
    return g_strconcat("tidemark_load.", load->name, "_unread", NULL);
}

bool unread_create(const TargetSession *load, GError **error)
{
    UnreadDetail detail = unread_detail(load);
    if (detail != UNREAD_LISTED && detail != UNREAD_HASHED)
        return true;

    g_autofree char *table = unread_table(load);
    g_autofree char *columns = sql_quote_idents(json_get(load->plan, "unread_columns"));
    return target_exec(load, NULL, error,
                       "CREATE UNLOGGED TABLE {{list}} AS SELECT {{columns}} FROM {{staging}} WITH NO DATA", "list",
                       table, "columns", detail == UNREAD_HASHED ? "0::bigint AS " UNREAD_HASH : columns);
}

UnreadWriter *unread_writer_new(const TargetSession *load)
{
    size_t fields = unread_detail(load) == UNREAD_HASHED ? 1 : json_array_size(json_get(load->plan, "unread_columns"));
    UnreadWriter *writer = g_new(UnreadWriter, 1);
    *writer = (UnreadWriter){
        .load = load,
        .is_binary = json_int(load->plan, "format") == ROWS_COPY_BINARY,
        .field_count = GINT16_TO_BE((int16_t)fields),
        .buffer = g_string_new(NULL),
    };
    return writer;
}

void unread_writer_free(UnreadWriter *writer)
{
    g_string_free(writer->buffer, true);
    g_free(writer);
}

static bool begin_copy(UnreadWriter *writer, GError **error)
{
    /* The list is dropped together with staging. */
    if (!staging_require(writer->load, error))
        return false;

    g_autofree char *table = unread_table(writer->load);
    writer->is_copying = target_exec(writer->load, NULL, error, "COPY {{list}} FROM STDIN (FORMAT {{format}})", "list",
                                     table, "format", writer->is_binary ? "binary" : "text");
    if (writer->is_binary)
        copy_line_append_binary_header(writer->buffer);
    return writer->is_copying;
}

static bool flush(UnreadWriter *writer, GError **error)
{
    bool is_written = db_copy_write(writer->load->db, writer->buffer->str, writer->buffer->len, error);
    g_string_truncate(writer->buffer, 0);
    return is_written;
}

bool unread_writer_add(UnreadWriter *writer, const Row *row, GError **error)
{
    if (!writer->is_copying && !begin_copy(writer, error))
        return fail_while(error, "listing the unchanged rows");

    if (writer->is_binary)
        g_string_append_len(writer->buffer, (const char *)&writer->field_count, sizeof writer->field_count);
    g_string_append_len(writer->buffer, row->data, (gssize)row->size);
    if (!writer->is_binary)
        g_string_append_c(writer->buffer, '\n');

    if (writer->buffer->len >= FLUSH_BYTES && !flush(writer, error))
        return fail_while(error, "listing the unchanged rows");
    return true;
}

bool unread_writer_commit(UnreadWriter *writer, GError **error)
{
    if (!writer->is_copying)
        return true;
    writer->is_copying = false;

    static const int16_t TRAILER = -1;
    if (writer->is_binary)
        g_string_append_len(writer->buffer, (const char *)&TRAILER, sizeof TRAILER);
    if (!flush(writer, error) || !db_copy_finish(writer->load->db, error))
        return fail_while(error, "listing the unchanged rows");
    return true;
}

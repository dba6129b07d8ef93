#include "worker/load/staging/unread.h"

#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/staging.h"

enum { FLUSH_BYTES = 64 * 1024 };

struct UnreadWriter {
    const TargetSession *session;
    bool is_binary;
    int16_t field_count; /* in network order, as it begins a binary row */
    bool is_copying;
    GString *buffer;
};

char *unread_table(const TargetSession *session)
{
    return g_strconcat("tidemark_load.", session->run->staging_name, "_unread", NULL);
}

bool unread_create(const TargetSession *session, GError **error)
{
    UnreadDetail detail = session->run->plan->unread_detail;
    if (detail != UNREAD_LISTED && detail != UNREAD_HASHED)
        return true;

    const Staging *staging = session->stagings->pdata[0];
    g_autofree char *table = unread_table(session);
    g_autofree char *columns = sql_quote_idents(session->run->plan->unread_columns);
    return target_exec(session, NULL, error,
                       "CREATE UNLOGGED TABLE {{list}} AS SELECT {{columns}} FROM {{staging}} WITH NO DATA", "list",
                       table, "staging", staging->table, "columns",
                       detail == UNREAD_HASHED ? "0::bigint AS " UNREAD_HASH : columns);
}

UnreadWriter *unread_writer_new(const TargetSession *session)
{
    size_t fields =
        session->run->plan->unread_detail == UNREAD_HASHED ? 1 : json_array_size(session->run->plan->unread_columns);
    UnreadWriter *writer = g_new(UnreadWriter, 1);
    *writer = (UnreadWriter){
        .session = session,
        .is_binary = plan_stream(session->run->plan)->format == ROWS_COPY_BINARY,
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
    if (!staging_require(writer->session->stagings->pdata[0], error))
        return false;

    g_autofree char *table = unread_table(writer->session);
    writer->is_copying = target_exec(writer->session, NULL, error, "COPY {{list}} FROM STDIN (FORMAT {{format}})",
                                     "list", table, "format", writer->is_binary ? "binary" : "text");
    if (writer->is_binary)
        copy_line_append_binary_header(writer->buffer);
    return writer->is_copying;
}

static bool flush(UnreadWriter *writer, GError **error)
{
    bool is_written = db_copy_write(writer->session->db, writer->buffer->str, writer->buffer->len, error);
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
    if (!flush(writer, error) || !db_copy_finish(writer->session->db, error))
        return fail_while(error, "listing the unchanged rows");
    return true;
}

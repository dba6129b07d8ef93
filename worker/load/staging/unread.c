#include "worker/load/staging/unread.h"

#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/load/staging/staging.h"

/* Rows are gathered until there are this many bytes to send. */
enum { FLUSH_BYTES = 64 * 1024 };

/* What stands in place of a row's field count at the end of COPY's binary format. */
static const int16_t BINARY_TRAILER = -1;

struct UnreadWriter {
    const TargetSession *session;
    bool is_binary;
    int16_t field_count; /* in network byte order, as it begins each binary row */
    bool is_copying;     /* a COPY is open */
    GString *buffer;     /* what has not been sent yet */
};

char *unread_table(const TargetSession *session)
{
    return g_strconcat("tidemark_load.", session->run->staging_name, "_unread", NULL);
}

bool unread_create(const TargetSession *session, GError **error)
{
    const Plan *plan = session->run->plan;
    g_autofree char *columns = NULL;
    if (plan->unread_detail == UNREAD_LISTED || plan->unread_detail == UNREAD_DELETED)
        columns = sql_quote_idents(plan->unread_columns);
    else if (plan->unread_detail == UNREAD_HASHED)
        columns = g_strdup("0::bigint AS " UNREAD_HASH);
    else
        return true;

    const Staging *staging = session->stagings->pdata[0];
    g_autofree char *list = unread_table(session);
    return target_exec(session, NULL, error,
                       "CREATE UNLOGGED TABLE {{list}} AS SELECT {{columns}} FROM {{staging}} WITH NO DATA", "list",
                       list, "columns", columns, "staging", staging->table);
}

static int16_t count_list_columns(const Plan *plan)
{
    if (plan->unread_detail == UNREAD_HASHED)
        return 1;
    return (int16_t)json_array_size(plan->unread_columns);
}

UnreadWriter *unread_writer_new(const TargetSession *session)
{
    const Plan *plan = session->run->plan;
    int16_t field_count = count_list_columns(plan);

    UnreadWriter *writer = g_new(UnreadWriter, 1);
    *writer = (UnreadWriter){
        .session = session,
        .is_binary = plan_stream(plan)->format == ROWS_COPY_BINARY,
        .field_count = GINT16_TO_BE(field_count),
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
    /* The list is dropped together with staging, so one check serves for both. */
    const TargetSession *session = writer->session;
    if (!staging_require(session->stagings->pdata[0], error))
        return false;

    g_autofree char *list = unread_table(session);
    const char *format = writer->is_binary ? "binary" : "text";
    if (!target_exec(session, NULL, error, "COPY {{list}} FROM STDIN (FORMAT {{format}})", "list", list, "format",
                     format))
        return false;

    writer->is_copying = true;
    if (writer->is_binary)
        copy_line_append_binary_header(writer->buffer);
    return true;
}

/* Sends the buffer to the open COPY, and empties it. */
static bool flush(UnreadWriter *writer, GError **error)
{
    bool is_written = db_copy_write(writer->session->db, writer->buffer->str, writer->buffer->len, error);
    g_string_truncate(writer->buffer, 0);
    return is_written;
}

static bool fail_while_listing(GError **error)
{
    return fail_while(error, "listing the unchanged rows");
}

bool unread_writer_add(UnreadWriter *writer, const Row *row, GError **error)
{
    if (!writer->is_copying && !begin_copy(writer, error))
        return fail_while_listing(error);

    /* A row comes with neither the count that begins a binary row nor the newline that ends a line of text. */
    if (writer->is_binary) {
        g_string_append_len(writer->buffer, (const char *)&writer->field_count, sizeof writer->field_count);
        g_string_append_len(writer->buffer, row->data, (gssize)row->size);
    } else {
        g_string_append_len(writer->buffer, row->data, (gssize)row->size);
        g_string_append_c(writer->buffer, '\n');
    }

    if (writer->buffer->len >= FLUSH_BYTES && !flush(writer, error))
        return fail_while_listing(error);
    return true;
}

bool unread_writer_commit(UnreadWriter *writer, GError **error)
{
    if (!writer->is_copying)
        return true;
    writer->is_copying = false;

    if (writer->is_binary)
        g_string_append_len(writer->buffer, (const char *)&BINARY_TRAILER, sizeof BINARY_TRAILER);
    if (!flush(writer, error))
        return fail_while_listing(error);
    if (!db_copy_finish(writer->session->db, error))
        return fail_while_listing(error);
    return true;
}

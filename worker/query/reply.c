#include "worker/query/reply.h"

#include "common/base/clock.h"

enum {
    FLUSH_BYTES = 256 * 1024,
    FLUSH_MS = 100,
    FULL_POLL_MS = 20, /* between two questions whether a client that is behind has caught up */
    MAX_ROW_BYTES = 4 << 20,
};

struct Reply {
    const ConnectorContext *source;
    const TaskRequest *request;
    ReplyMode mode;
    GString *lines; /* those that have not been sent */
    int64_t row_count;
    int64_t piece_count;
    int64_t flushed_ms;
};

Reply *reply_new(const ConnectorContext *source, const TaskRequest *request, ReplyMode mode)
{
    Reply *reply = g_new(Reply, 1);
    *reply = (Reply){.source = source, .request = request, .mode = mode, .lines = g_string_new(NULL)};
    return reply;
}

void reply_free(Reply *reply)
{
    g_string_free(reply->lines, true);
    g_free(reply);
}

bool reply_is_wanted(const Reply *reply)
{
    return reply->mode != REPLY_NOTHING;
}

/* Sends the gathered lines as the next piece, and sets `*is_full` to whether the client is behind. */
static bool send_piece(Reply *reply, bool *is_full, GError **error)
{
    reply->piece_count++;
    g_autofree char *task = g_strdup_printf("%" G_GINT64_FORMAT, reply->request->number);
    json_t *request = json_pack("{ss ss ss sI ss}", "kind", "deliver", "stream", reply->request->live.stream, "task",
                                task, "piece", (json_int_t)reply->piece_count, "text", reply->lines->str);
    json_auto_t *answer = reply->source->ask(reply->source, request, error);
    if (!answer)
        return false;

    g_string_truncate(reply->lines, 0);
    *is_full = json_flag(answer, "is_full");
    return true;
}

bool reply_flush(Reply *reply, GError **error)
{
    if (reply->mode != REPLY_ROWS || reply->lines->len == 0)
        return true;

    bool is_full;
    if (!send_piece(reply, &is_full, error))
        return false;

    /* An empty piece asks whether the client has caught up. */
    while (is_full) {
        g_usleep(FULL_POLL_MS * G_TIME_SPAN_MILLISECOND);
        if (!send_piece(reply, &is_full, error))
            return false;
    }

    reply->flushed_ms = clock_now_ms();
    return true;
}

void reply_add_columns(Reply *reply, const json_t *columns)
{
    if (reply->mode != REPLY_ROWS)
        return;

    g_autofree char *text = json_format(columns);
    g_string_append_printf(reply->lines, "{\"columns\":%s}\n", text);
}

bool reply_add_row(Reply *reply, const char *text, size_t size, GError **error)
{
    reply->row_count++;
    if (reply->mode != REPLY_ROWS) {
        g_string_truncate(reply->lines, 0);
        g_string_append_len(reply->lines, text, (gssize)size);
        return true;
    }

    if (size > MAX_ROW_BYTES)
        return fail(error, ERROR_DATA,
                    "row %" G_GINT64_FORMAT " is over a live query's limit of 4 MiB. Select fewer fields",
                    reply->row_count);

    g_string_append(reply->lines, "{\"row\":");
    g_string_append_len(reply->lines, text, (gssize)size);
    g_string_append(reply->lines, "}\n");

    bool is_due = reply->lines->len >= FLUSH_BYTES || clock_now_ms() - reply->flushed_ms >= FLUSH_MS;
    if (!is_due)
        return true;
    return reply_flush(reply, error);
}

int64_t reply_count(const Reply *reply)
{
    return reply->row_count;
}

const char *reply_last_row(const Reply *reply)
{
    return reply->lines->str;
}

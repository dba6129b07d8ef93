#include "worker/query/reply.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/json.h"

enum { FLUSH_BYTES = 256 * 1024, FLUSH_MS = 100, FULL_POLL_MS = 20, MAX_ROW_BYTES = 4 << 20 };

struct Reply {
    const ConnectorContext *source;
    const TaskRequest *request;
    ReplyMode mode;
    GString *lines;
    int64_t count, pieces, flushed_ms;
};

Reply *reply_new(const ConnectorContext *source, const TaskRequest *request, ReplyMode mode)
{
    return g_memdup2(&(Reply){source, request, mode, g_string_new(NULL)}, sizeof(Reply));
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

bool reply_flush(Reply *reply, GError **error)
{
    for (bool is_due = reply->mode == REPLY_ROWS && reply->lines->len; is_due;) {
        g_autofree char *task = g_strdup_printf("%" G_GINT64_FORMAT, reply->request->number);
        json_t *question = json_pack("{ss ss ss sI ss}", "kind", "deliver", "stream", reply->request->live.stream,
                                     "task", task, "piece", (json_int_t)++reply->pieces, "text", reply->lines->str);
        json_auto_t *answer = reply->source->ask(reply->source, question, error);
        if (!answer)
            return false;
        g_string_truncate(reply->lines, 0);
        if ((is_due = json_flag(answer, "is_full")))
            g_usleep(FULL_POLL_MS * G_TIME_SPAN_MILLISECOND);
        reply->flushed_ms = clock_now_ms();
    }
    return true;
}

bool reply_add_columns(Reply *reply, const json_t *columns, GError **error)
{
    g_autofree char *text = json_format(columns);
    if (reply->mode == REPLY_ROWS)
        g_string_append_printf(reply->lines, "{\"columns\":%s}\n", text);
    return true;
}

bool reply_add_row(Reply *reply, const char *text, size_t size, GError **error)
{
    reply->count++;
    if (reply->mode != REPLY_ROWS)
        return g_string_append_len(g_string_truncate(reply->lines, 0), text, (gssize)size) != NULL;
    if (size > MAX_ROW_BYTES)
        return fail(error, ERROR_DATA,
                    "row %" G_GINT64_FORMAT " is over a live query's limit of 4 MiB. Select fewer fields",
                    reply->count);
    g_string_append(g_string_append_len(g_string_append(reply->lines, "{\"row\":"), text, (gssize)size), "}\n");
    return (reply->lines->len < FLUSH_BYTES && clock_now_ms() - reply->flushed_ms < FLUSH_MS) ||
           reply_flush(reply, error);
}

int64_t reply_count(const Reply *reply)
{
    return reply->count;
}

const char *reply_last_row(const Reply *reply)
{
    return reply->lines->str;
}

#include "coordinator/dispatch/streams.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/json.h"

enum { FULL_BYTES = 512 * 1024, BLANK_MS = 500 };

struct Streams {
    GHashTable *open; /* by id */
};

typedef struct {
    Streams *streams;
    OneOffTasks *errands;
    RpcCall *call;
    HttpRequest *request;
    char *id, *task;
    int64_t pieces, written_ms;
} LiveStream;

Streams *streams_new(void)
{
    return g_memdup2(&(Streams){g_hash_table_new(g_str_hash, g_str_equal)}, sizeof(Streams));
}

void streams_free(Streams *streams)
{
    g_hash_table_unref(streams->open);
    g_free(streams);
}

static void finish(void *context, const json_t *order, const json_t *result, const GError *error)
{
    LiveStream *stream = context;
    g_hash_table_remove(stream->streams->open, stream->id);
    rpc_call_finish(stream->call, result, error);
    g_free(stream->id);
    g_free(stream->task);
    g_free(stream);
}

static void on_leave(void *stream)
{
    one_off_tasks_cancel(((LiveStream *)stream)->errands, stream);
}

void streams_open(Streams *streams, OneOffTasks *errands, json_t *order, int timeout_ms, RpcCall *call)
{
    LiveStream *stream =
        g_memdup2(&(LiveStream){streams, errands, call, .id = g_uuid_string_random(), .written_ms = clock_now_ms()},
                  sizeof(LiveStream));
    stream->request = rpc_call_begin_stream(call, on_leave, stream);
    g_hash_table_insert(streams->open, stream->id, stream);
    json_object_set_new(order, "stream", json_string(stream->id));
    one_off_tasks_add(errands, order, timeout_ms, finish, stream);
}

json_t *streams_deliver(Streams *streams, const json_t *question, GError **error)
{
    LiveStream *stream = g_hash_table_lookup(streams->open, json_text(question, "stream") ?: "");
    if (!stream || (stream->task && !json_text_is(question, "task", stream->task))) {
        error_set(error, ERROR_PERMANENT,
                  "the answer was broken off, as when its worker or its coordinator is stopped");
        return NULL;
    }
    stream->task = stream->task ?: g_strdup(json_text(question, "task"));
    bool is_new = json_int(question, "piece") > stream->pieces;
    stream->pieces = MAX(stream->pieces, json_int(question, "piece"));
    stream->written_ms = clock_now_ms();
    return json_pack("{sb}", "is_full",
                     http_request_write(stream->request, is_new ? json_text(question, "text") ?: "" : "", false) >
                         FULL_BYTES);
}

void streams_serve(Streams *streams)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, streams->open);
    for (LiveStream *stream; g_hash_table_iter_next(&all, NULL, (void **)&stream);) {
        if (clock_now_ms() - stream->written_ms > BLANK_MS) {
            stream->written_ms = clock_now_ms();
            http_request_write(stream->request, "\n", false);
        }
    }
}

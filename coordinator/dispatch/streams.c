#include "coordinator/dispatch/streams.h"

#include "common/base/clock.h"

enum {
    FULL_BYTES = 512 * 1024, /* a worker waits while its client has more than this yet to take */
    BLANK_LINE_AFTER_MS = 500,
};

struct Streams {
    GHashTable *by_id; /* of LiveStream */
};

typedef struct {
    Streams *streams;
    OneOffTasks *tasks;
    RpcCall *call;
    HttpRequest *client;
    char *id;
    char *task_id;      /* of the task that delivered the first piece; NULL until then */
    int64_t last_piece; /* the number of the last that was written, from 1 */
    int64_t written_ms; /* when anything was last written */
} LiveStream;

Streams *streams_new(void)
{
    Streams *streams = g_new(Streams, 1);
    streams->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    return streams;
}

void streams_free(Streams *streams)
{
    g_hash_table_unref(streams->by_id);
    g_free(streams);
}

/* The OneOffHandler of a stream's task. It ends the response, and frees the stream. */
static void finish_stream(void *context, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    LiveStream *stream = context;
    g_hash_table_remove(stream->streams->by_id, stream->id);
    rpc_call_finish(stream->call, result ? result->json : NULL, error);

    g_free(stream->id);
    g_free(stream->task_id);
    g_free(stream);
}

/* Cancels the task of a stream whose client has left. The cancellation calls finish_stream(). */
static void handle_client_leaving(void *context)
{
    LiveStream *stream = context;
    one_off_tasks_cancel(stream->tasks, stream);
}

void streams_open(Streams *streams, OneOffTasks *tasks, TaskRequest *request, int timeout_ms, RpcCall *call)
{
    LiveStream *stream = g_new(LiveStream, 1);
    *stream = (LiveStream){
        .streams = streams,
        .tasks = tasks,
        .call = call,
        .id = g_uuid_string_random(),
        .written_ms = clock_now_ms(),
    };
    stream->client = rpc_call_begin_stream(call, handle_client_leaving, stream);
    g_hash_table_insert(streams->by_id, stream->id, stream);

    request->live.stream = g_strdup(stream->id);
    one_off_tasks_add(tasks, request, timeout_ms, finish_stream, stream);
}

/* Returns how many bytes the client has yet to take. */
static size_t write_to_client(LiveStream *stream, const char *text)
{
    stream->written_ms = clock_now_ms();
    return http_request_write(stream->client, text, false);
}

/* Returns the stream that a request `deliver` is for, or NULL if it must take no lines from that task. */
static LiveStream *find_stream(const Streams *streams, const json_t *request)
{
    const char *id = json_text(request, "stream");
    if (!id)
        return NULL;

    /* A task that is sent again, because its first worker was stopped, would repeat lines that the client has. */
    LiveStream *stream = g_hash_table_lookup(streams->by_id, id);
    if (stream && stream->task_id && !json_text_is(request, "task", stream->task_id))
        return NULL;
    return stream;
}

json_t *streams_deliver(Streams *streams, const json_t *request, GError **error)
{
    LiveStream *stream = find_stream(streams, request);
    if (!stream) {
        error_set(error, ERROR_PERMANENT,
                  "the answer was broken off, as when its worker or its coordinator is stopped");
        return NULL;
    }
    if (!stream->task_id)
        stream->task_id = g_strdup(json_text(request, "task"));

    /* A request may come twice. The second time, it writes nothing and only learns whether the client is behind. */
    int64_t piece = json_int(request, "piece");
    const char *text = json_text(request, "text");
    if (piece <= stream->last_piece || !text)
        text = "";
    stream->last_piece = MAX(stream->last_piece, piece);

    size_t unsent_bytes = write_to_client(stream, text);
    return json_pack("{sb}", "is_full", unsent_bytes > FULL_BYTES);
}

void streams_serve(Streams *streams)
{
    GHashTableIter entries;
    void *value;
    g_hash_table_iter_init(&entries, streams->by_id);
    while (g_hash_table_iter_next(&entries, NULL, &value)) {
        LiveStream *stream = value;
        if (clock_now_ms() - stream->written_ms > BLANK_LINE_AFTER_MS)
            write_to_client(stream, "\n");
    }
}

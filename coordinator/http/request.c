/* libmicrohttpd wants an answer before its callback returns, and keeps asking a stream for more. To wait for either
 * without a busy loop, the connection is *suspended*. Whatever gives it something to send resumes it, and the library
 * then calls again. */
#include "coordinator/http/request.h"

#include <microhttpd.h>

#include "common/base/clock.h"
#include "common/base/json.h"

enum {
    MAX_BODY_BYTES = 8 << 20,
    /* The limit for a route that asks for no token, and so is open to anyone. */
    MAX_OPEN_BODY_BYTES = 1 << 20,
    BODY_TIMEOUT_MS = 60 * 1000,
    /* How long the client of a stream may stop reading. */
    STREAM_TIMEOUT_S = 600,
    STREAM_BLOCK_BYTES = 64 * 1024,
};

/* The body of an answer that is written bit by bit. */
typedef struct {
    GString *buffer;
    size_t sent_bytes; /* how much of `buffer` libmicrohttpd has taken */
    bool is_ended;     /* the last text has been written */
    void (*on_leave)(void *context);
    void *context;
} AnswerStream;

struct HttpRequest {
    struct MHD_Connection *connection;
    bool is_suspended;

    const HttpRoute *route;
    const char *path;
    GString *body;
    int64_t begun_ms;

    /* The answer, which has either a `text` or a `stream`. */
    unsigned status; /* 0 until the request is answered */
    const char *content_type;
    char *text;
    AnswerStream *stream;
};

HttpRequest *http_request_new(struct MHD_Connection *connection, const HttpRoute *route, const char *path)
{
    HttpRequest *request = g_new(HttpRequest, 1);
    *request = (HttpRequest){
        .connection = connection,
        .route = route,
        .path = path,
        .body = g_string_new(NULL),
        .begun_ms = clock_now_ms(),
    };
    return request;
}

void http_request_free(HttpRequest *request)
{
    AnswerStream *stream = request->stream;
    if (stream) {
        /* Whoever is still writing to the stream must learn that the request is about to be gone. */
        if (!stream->is_ended)
            stream->on_leave(stream->context);
        g_string_free(stream->buffer, true);
        g_free(stream);
    }

    g_string_free(request->body, true);
    g_free(request->text);
    g_free(request);
}

const char *http_request_header(const HttpRequest *request, const char *name)
{
    const char *value = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
    if (!value)
        return "";
    return value;
}

const char *http_request_rest_of_path(const HttpRequest *request)
{
    return request->path + strlen(request->route->path);
}

size_t http_request_max_body_bytes(const HttpRequest *request)
{
    if (request->route->needs_token)
        return MAX_BODY_BYTES;
    return MAX_OPEN_BODY_BYTES;
}

bool http_request_append_body(HttpRequest *request, const char *piece, size_t size)
{
    g_string_append_len(request->body, piece, (gssize)size);

    /* The server has checked Content-Length, but a chunked body declares no length. */
    if (request->body->len > http_request_max_body_bytes(request))
        return false;
    return clock_now_ms() - request->begun_ms < BODY_TIMEOUT_MS;
}

/* Has libmicrohttpd leave the connection alone until resume_connection(). */
static void suspend_connection(HttpRequest *request)
{
    if (request->is_suspended)
        return;
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
}

/* Wakes the connection if it is suspended, because there is now something to send. */
static void resume_connection(HttpRequest *request)
{
    if (!request->is_suspended)
        return;
    request->is_suspended = false;
    MHD_resume_connection(request->connection);
}

void http_request_answer_text(HttpRequest *request, unsigned status, const char *content_type, const char *body)
{
    request->status = status;
    request->content_type = content_type;
    request->text = g_strdup(body);
    resume_connection(request);
}

void http_request_answer(HttpRequest *request, unsigned status, const json_t *body)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (body) {
        g_autofree char *json = json_format(body);
        g_string_append(text, json);
        g_string_append_c(text, '\n');
    }
    http_request_answer_text(request, status, "application/json", text->str);
}

void http_request_begin_stream(HttpRequest *request, void (*on_leave)(void *context), void *context)
{
    request->status = MHD_HTTP_OK;
    request->content_type = "application/jsonl";
    request->stream = g_new(AnswerStream, 1);
    *request->stream = (AnswerStream){.buffer = g_string_new(NULL), .on_leave = on_leave, .context = context};

    /* The client may pass the lines to something slow, such as a pager, so the usual idle timeout is too short. */
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)STREAM_TIMEOUT_S);
    resume_connection(request);
}

size_t http_request_write(HttpRequest *request, const char *text, bool is_last)
{
    /* What has been sent is dropped here, so that the buffer is moved once for each write and not for each block. */
    AnswerStream *stream = request->stream;
    g_string_erase(stream->buffer, 0, (gssize)stream->sent_bytes);
    stream->sent_bytes = 0;

    g_string_append(stream->buffer, text);
    stream->is_ended = is_last;
    resume_connection(request);
    return stream->buffer->len;
}

/* libmicrohttpd's callback for the next bytes of the stream of the HttpRequest in `context`. Copies at most `room`
 * bytes to `block`, and returns how many. If there are none for now, suspends the connection until the next write. */
static ssize_t take_stream_block(void *context, uint64_t position, char *block, size_t room)
{
    HttpRequest *request = context;
    AnswerStream *stream = request->stream;

    size_t unsent_bytes = stream->buffer->len - stream->sent_bytes;
    size_t size = MIN(room, unsent_bytes);
    if (size == 0) {
        if (stream->is_ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        suspend_connection(request);
        return 0;
    }

    memcpy(block, stream->buffer->str + stream->sent_bytes, size);
    stream->sent_bytes += size;
    return (ssize_t)size;
}

/* Hands the request's answer to libmicrohttpd, which is allowed only from within its callback for that request. Returns
 * false if the library does not take it. */
static bool send_answer(HttpRequest *request)
{
    struct MHD_Response *response;
    if (request->stream)
        response =
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, take_stream_block, request, NULL);
    else
        response = MHD_create_response_from_buffer(strlen(request->text), request->text, MHD_RESPMEM_MUST_COPY);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, request->content_type);
    if (request->route->headers) {
        for (const HttpHeader *header = request->route->headers; header->name; header++)
            MHD_add_response_header(response, header->name, header->value);
    }
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");

    /* The connection takes a reference of its own, so the response outlives ours. */
    enum MHD_Result queued = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return queued == MHD_YES;
}

static bool is_answered(const HttpRequest *request)
{
    return request->status != 0;
}

bool http_request_serve(HttpRequest *request, void *context)
{
    /* A request that is answered later comes here a second time, when its connection has been resumed. */
    if (!is_answered(request))
        request->route->handle(context, request, request->body);

    if (is_answered(request))
        return send_answer(request);

    suspend_connection(request);
    return true;
}

bool http_request_refuse(HttpRequest *request, unsigned status, const char *message)
{
    json_auto_t *body = json_pack("{s{ss}}", "error", "message", message);
    http_request_answer(request, status, body);
    return send_answer(request);
}

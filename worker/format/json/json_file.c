#include "worker/format/json/json_file.h"

#include "common/config/path.h"
#include "worker/format/json/json_stream.h"

/* A ByteSink for a JsonStream. */
static bool feed_stream(void *context, const char *data, size_t size, GError **error)
{
    return json_stream_feed(context, data, size, error);
}

static bool stream_whole_file(const FormatInput *input, JsonStream *stream, GError **error)
{
    if (!input->read_text(input->context, feed_stream, stream, error))
        return false;
    return json_stream_finish(stream, error);
}

/* Format.read for JSON. */
static bool read_json(const FormatInput *input, const FormatOutput *output, GError **error)
{
    g_autoptr(Path) path = path_parse(json_text(input->settings, "records"), PATH_BODY, "records", error);
    if (!path)
        return false;

    g_autoptr(JsonStream) stream = json_stream_new(path->steps, output->records);
    json_stream_set_subject(stream, "it");

    /* Lines mean nothing in a document, so its records are numbered in their place. */
    format_place_record(output, 1);

    g_autoptr(GError) problem = NULL;
    if (stream_whole_file(input, stream, &problem))
        return true;

    /* The stream calls malformed JSON a transient error. Unlike a server, a file will be no better on another try.
     * But if the file changed while it was read, the store's error has replaced the stream's, and must stand. */
    if (json_stream_is_malformed(stream) && !error_is(problem, ERROR_STALE_PLAN))
        return fail(error, ERROR_DATA, "%s. For an object to a line, set format: jsonl", problem->message);

    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

const Format JSON_FORMAT = {
    .name = "json",
    .endings = FORMAT_ENDINGS("json"),
    .read = read_json,
};

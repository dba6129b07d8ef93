#include "worker/format/arrow/reader.h"

#include "common/base/error.h"
#include "common/base/json.h"
#include "worker/format/arrow/arrow_json.h"

/* Names the columns of dates and times. In JSON their values are strings, and would otherwise be loaded as text. */
static void announce_time_columns(const struct ArrowSchema *schema, MessageSink sink, void *context)
{
    for (int64_t i = 0; i < schema->n_children; i++) {
        /* The format of every temporal type begins with a t. */
        const struct ArrowSchema *column = schema->children[i];
        if (column->format[0] != 't')
            continue;

        g_autofree char *quoted_name = json_quote(column->name ?: "");
        sink(context, "time", quoted_name);
    }
}

/* Sends each row of one of the stream's arrays. */
static bool send_array(const struct ArrowSchema *schema, const struct ArrowArray *array, MessageSink sink,
                       void *context, GError **error)
{
    g_autoptr(GString) json = g_string_new(NULL);
    for (int64_t i = 0; i < array->length; i++) {
        g_string_truncate(json, 0);
        if (!arrow_json_append(json, schema, array, i, error))
            return false;
        if (!sink(context, "row", json->str))
            return fail(error, ERROR_TRANSIENT, "its reader has gone");
    }
    return true;
}

/* Reads the stream's schema into `schema`, which the caller must release, and sends all the messages. */
static bool send_stream(struct ArrowArrayStream *stream, struct ArrowSchema *schema, MessageSink sink, void *context,
                        GError **error)
{
    if (stream->get_schema(stream, schema) != 0)
        return fail(error, ERROR_TRANSIENT, "the Arrow stream gave no schema");
    announce_time_columns(schema, sink, context);

    for (;;) {
        struct ArrowArray array;
        if (stream->get_next(stream, &array) != 0)
            return fail(error, ERROR_TRANSIENT, "the Arrow stream failed: %s",
                        stream->get_last_error(stream) ?: "no reason given");

        bool is_end_of_stream = array.release == NULL;
        if (is_end_of_stream)
            return true;

        bool is_sent = send_array(schema, &array, sink, context, error);
        array.release(&array);
        if (!is_sent)
            return false;
    }
}

bool arrow_reader_send_rows(struct ArrowArrayStream *stream, MessageSink sink, void *context, GError **error)
{
    struct ArrowSchema schema = {0};
    bool is_sent = send_stream(stream, &schema, sink, context, error);

    if (schema.release)
        schema.release(&schema);
    stream->release(stream);
    return is_sent;
}

#include "worker/connectors/files/content.h"

#include "worker/connectors/files/decompressor.h"
#include "worker/connectors/files/text_decoder.h"
#include "worker/format/format_table.h"

/* Lets a ByteSink receive from a store, and keeps what the sink's stopping meant. */
typedef struct {
    ByteSink sink;
    void *sink_context;
    bool has_stopped;
    GError *error;
} SinkAdapter;

bool content_is_seekable(const FileContent *content)
{
    return !content->settings->encoding && decompressor_detect(content->file->name) == COMPRESSION_NONE;
}

const Format *content_choose_format(const FileContent *content, GError **error)
{
    const Format *format = content->settings->format;
    if (!format) {
        g_autofree char *uncompressed_name = decompressor_strip_ending(content->file->name);
        format = format_table_find_by_ending(uncompressed_name);
    }

    if (!format) {
        error_set_setting(error, "format", "is needed, since the name does not tell it");
        return NULL;
    }
    if (format->must_seek && !content_is_seekable(content)) {
        error_set_setting(error, "format", "%s cannot be read from a compressed file, nor with the setting encoding",
                          format->name);
        return NULL;
    }
    return format;
}

/* A FileReceiver for a SinkAdapter. */
static bool receive_into_sink(void *context, const char *data, size_t size)
{
    SinkAdapter *adapter = context;
    adapter->has_stopped = !adapter->sink(adapter->sink_context, data, size, &adapter->error);
    return !adapter->has_stopped;
}

/* Feeds the adapter's sink the stored bytes from offset `from` to before `to`. Fails if the store or the sink does. */
static bool fetch_into(FileContent *content, int64_t from, int64_t to, SinkAdapter *adapter, GError **error)
{
    const FileStore *store = content->store;
    bool is_fetched = store->ops->fetch(store->context, content->file, from, to, receive_into_sink, adapter, error);
    g_autoptr(GError) sink_error = g_steal_pointer(&adapter->error);

    /* If both have failed, the store's error is the one that counts. It may be that the file changed while it was being
     * read, which would explain whatever the sink found wrong. */
    if (!is_fetched) {
        content->has_store_failed = true;
        return false;
    }
    if (sink_error) {
        g_propagate_error(error, g_steal_pointer(&sink_error));
        return false;
    }
    return true;
}

/* FormatInput.read_bytes for a FileContent. */
static bool read_bytes(void *context, int64_t from, int64_t to, ByteSink sink, void *sink_context, GError **error)
{
    SinkAdapter adapter = {.sink = sink, .sink_context = sink_context};
    return fetch_into(context, from, to, &adapter, error);
}

/* FormatInput.read_text for a FileContent. */
static bool read_text(void *context, ByteSink sink, void *sink_context, GError **error)
{
    FileContent *content = context;
    int64_t from = 0;
    int64_t to = content->file->size;
    if (content->range) {
        from = content->range->from;
        to = content->range->to;
    }

    Compression compression = decompressor_detect(content->file->name);
    g_autoptr(TextDecoder) decoder = text_decoder_new(content->settings->encoding, from == 0, sink, sink_context);
    g_autoptr(Decompressor) decompressor = decompressor_new(compression, text_decoder_feed, decoder);
    SinkAdapter adapter = {.sink = decompressor_feed, .sink_context = decompressor};
    if (!fetch_into(content, from, to, &adapter, error))
        return false;

    /* A sink that has seen enough may stop anywhere. Otherwise the file must end where it can. */
    if (adapter.has_stopped)
        return true;
    if (decompressor_is_inside_frame(decompressor) || text_decoder_is_inside_character(decoder))
        return fail(error, ERROR_DATA, "it is cut off before its end");
    return true;
}

FormatInput content_as_input(FileContent *content)
{
    return (FormatInput){
        .name = content->file->name,
        .size = content->file->size,
        .range = content->range,
        .settings = content->settings->json,
        .read_text = read_text,
        .read_bytes = read_bytes,
        .context = content,
    };
}

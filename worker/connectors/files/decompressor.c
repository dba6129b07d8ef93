#include "worker/connectors/files/decompressor.h"

#include <zlib.h>
#include <zstd.h>

#include "common/base/error.h"

enum {
    OUTPUT_BYTES = 128 * 1024,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* adding 16 tells zlib to expect gzip's header and trailer */
};

struct Decompressor {
    Compression compression;
    ByteSink sink;
    void *sink_context;

    z_stream gzip;
    ZSTD_DStream *zstd;
    char *output; /* of OUTPUT_BYTES */
    bool is_inside_frame;
};

Compression decompressor_detect(const char *file_name)
{
    const char *ending = strrchr(file_name, '.');
    if (!ending)
        return COMPRESSION_NONE;
    if (g_ascii_strcasecmp(ending, ".gz") == 0)
        return COMPRESSION_GZIP;
    if (g_ascii_strcasecmp(ending, ".zst") == 0 || g_ascii_strcasecmp(ending, ".zstd") == 0)
        return COMPRESSION_ZSTD;
    return COMPRESSION_NONE;
}

char *decompressor_strip_ending(const char *file_name)
{
    if (decompressor_detect(file_name) == COMPRESSION_NONE)
        return g_strdup(file_name);
    return g_strndup(file_name, (size_t)(strrchr(file_name, '.') - file_name));
}

Decompressor *decompressor_new(Compression compression, ByteSink sink, void *sink_context)
{
    Decompressor *decompressor = g_new(Decompressor, 1);
    *decompressor = (Decompressor){.compression = compression, .sink = sink, .sink_context = sink_context};

    if (compression != COMPRESSION_NONE)
        decompressor->output = g_malloc(OUTPUT_BYTES);
    if (compression == COMPRESSION_GZIP)
        inflateInit2(&decompressor->gzip, GZIP_WINDOW_BITS);
    if (compression == COMPRESSION_ZSTD)
        decompressor->zstd = ZSTD_createDStream();
    return decompressor;
}

void decompressor_free(Decompressor *decompressor)
{
    if (decompressor->compression == COMPRESSION_GZIP)
        inflateEnd(&decompressor->gzip);
    if (decompressor->compression == COMPRESSION_ZSTD)
        ZSTD_freeDStream(decompressor->zstd);
    g_free(decompressor->output);
    g_free(decompressor);
}

/* Gives the sink the first `size` bytes of the output buffer. */
static bool pass_output_on(const Decompressor *decompressor, size_t size, GError **error)
{
    return decompressor->sink(decompressor->sink_context, decompressor->output, size, error);
}

static bool feed_gzip(Decompressor *decompressor, const char *data, size_t size, GError **error)
{
    z_stream *gzip = &decompressor->gzip;
    gzip->next_in = (Bytef *)data;
    gzip->avail_in = (uInt)size;

    /* When the output buffer is full, zlib may have more to give even though it has taken all the input. */
    do {
        gzip->next_out = (Bytef *)decompressor->output;
        gzip->avail_out = OUTPUT_BYTES;

        /* Z_BUF_ERROR says only that there was nothing to do. */
        int status = inflate(gzip, Z_NO_FLUSH);
        if (status == Z_OK)
            decompressor->is_inside_frame = true;
        else if (status == Z_STREAM_END)
            decompressor->is_inside_frame = false;
        else if (status != Z_BUF_ERROR)
            return fail(error, ERROR_DATA, "it is not sound gzip (%s)", gzip->msg ?: zError(status));

        if (!pass_output_on(decompressor, OUTPUT_BYTES - gzip->avail_out, error))
            return false;

        /* A file may be several frames, one after another, as when two were joined. */
        if (status == Z_STREAM_END)
            inflateReset(gzip);
    } while (gzip->avail_in > 0 || gzip->avail_out == 0);
    return true;
}

static bool feed_zstd(Decompressor *decompressor, const char *data, size_t size, GError **error)
{
    ZSTD_inBuffer input = {.src = data, .size = size};
    bool may_have_more_output = false;

    while (input.pos < input.size || may_have_more_output) {
        ZSTD_outBuffer output = {.dst = decompressor->output, .size = OUTPUT_BYTES};
        size_t status = ZSTD_decompressStream(decompressor->zstd, &output, &input);
        if (ZSTD_isError(status))
            return fail(error, ERROR_DATA, "it is not sound zstd (%s)", ZSTD_getErrorName(status));

        /* A status of 0 says that a frame has ended, and that all of it has been given out. */
        decompressor->is_inside_frame = status != 0;
        may_have_more_output = decompressor->is_inside_frame && output.pos == output.size;

        if (!pass_output_on(decompressor, output.pos, error))
            return false;
    }
    return true;
}

bool decompressor_feed(void *context, const char *data, size_t size, GError **error)
{
    Decompressor *decompressor = context;
    if (decompressor->compression == COMPRESSION_GZIP)
        return feed_gzip(decompressor, data, size, error);
    if (decompressor->compression == COMPRESSION_ZSTD)
        return feed_zstd(decompressor, data, size, error);
    return decompressor->sink(decompressor->sink_context, data, size, error);
}

bool decompressor_is_inside_frame(const Decompressor *decompressor)
{
    return decompressor->is_inside_frame;
}

#include "worker/connectors/files/content.h"
#include "common/base/error.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

enum { PIECE_BYTES = 128 * 1024, GZIP_WINDOW = 15 + 16 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

typedef struct {
    ByteSink sink;
    void *context;
    bool is_stopped;
    bool is_at_start;

    z_stream *gzip;
    ZSTD_DStream *zstd;
    bool is_inside_frame;
    char *piece;

    const char *encoding;
    GIConv decoder;
    GString *undecoded;
} Content;

static bool has_ending(const char *name, const char *pattern)
{
    return g_regex_match_simple(pattern, name, G_REGEX_CASELESS, 0);
}

bool content_is_plain(const char *name, const char *encoding)
{
    return !encoding && !has_ending(name, "\\.(gz|zstd?)\\z");
}

const char *content_format(const char *name)
{
    return has_ending(name, "\\.(csv|tsv|txt)(\\.(gz|zstd?))?\\z")    ? "csv"
           : has_ending(name, "\\.(jsonl|ndjson)(\\.(gz|zstd?))?\\z") ? "jsonl"
           : has_ending(name, "\\.json(\\.(gz|zstd?))?\\z")           ? "json"
                                                                      : NULL;
}

static bool deliver(Content *content, const char *data, size_t size, GError **error)
{
    size_t mark = content->is_at_start && size >= strlen(BYTE_ORDER_MARK) &&
                          memcmp(data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0
                      ? strlen(BYTE_ORDER_MARK)
                      : 0;
    content->is_at_start &= !size;
    content->is_stopped = size > mark && !content->sink(content->context, data + mark, size - mark, error);
    return !content->is_stopped;
}

static bool decode(Content *content, const char *data, size_t size, GError **error)
{
    if (!content->encoding)
        return deliver(content, data, size, error);
    GString *undecoded = g_string_append_len(content->undecoded, data, (gssize)size);
    size_t left = undecoded->len, room = 4 * left;
    g_autofree char *text = g_malloc(room + 1);
    char *in = undecoded->str, *out = text;
    if (g_iconv(content->decoder, &in, &left, &out, &room) == (size_t)-1 && errno != EINVAL)
        return fail_setting(error, "encoding", "is %s, which the file is not", content->encoding);
    g_string_erase(undecoded, 0, in - undecoded->str);
    return deliver(content, text, (size_t)(out - text), error);
}

/* A file may be several frames, one after another. */
static bool inflate_gzip(Content *content, const char *data, size_t size, GError **error)
{
    z_stream *gzip = content->gzip;
    gzip->next_in = (Bytef *)data;
    gzip->avail_in = (uInt)size;
    do {
        gzip->next_out = (Bytef *)content->piece;
        gzip->avail_out = PIECE_BYTES;
        int status = inflate(gzip, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return fail(error, ERROR_DATA, "it is not sound gzip (%s)", gzip->msg ?: zError(status));
        if (status != Z_BUF_ERROR)
            content->is_inside_frame = status != Z_STREAM_END;
        if (!decode(content, content->piece, PIECE_BYTES - gzip->avail_out, error))
            return false;
        if (status == Z_STREAM_END)
            inflateReset(gzip);
    } while (gzip->avail_in || !gzip->avail_out);
    return true;
}

static bool inflate_zstd(Content *content, const char *data, size_t size, GError **error)
{
    ZSTD_inBuffer in = {data, size};
    for (bool is_full = false; in.pos < in.size || (is_full && content->is_inside_frame);) {
        ZSTD_outBuffer out = {content->piece, PIECE_BYTES};
        size_t status = ZSTD_decompressStream(content->zstd, &out, &in);
        if (ZSTD_isError(status))
            return fail(error, ERROR_DATA, "it is not sound zstd (%s)", ZSTD_getErrorName(status));
        content->is_inside_frame = status != 0;
        is_full = out.pos == out.size;
        if (!decode(content, content->piece, out.pos, error))
            return false;
    }
    return true;
}

static bool take(void *context, const char *data, size_t size, GError **error)
{
    Content *content = context;
    return (content->gzip ? inflate_gzip : content->zstd ? inflate_zstd : decode)(content, data, size, error);
}

bool content_read(FileStore *shelf, const json_t *file, const char *encoding, ByteSink sink, void *context,
                  GError **error)
{
    const char *name = json_text(file, "name");
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    g_autoptr(GString) undecoded = g_string_new(NULL);
    z_stream gzip = {0};
    Content content = {sink,
                       context,
                       .is_at_start = !json_int(file, "from"),
                       .gzip = has_ending(name, "\\.gz\\z") && inflateInit2(&gzip, GZIP_WINDOW) == Z_OK ? &gzip : NULL,
                       .zstd = has_ending(name, "\\.zstd?\\z") ? ZSTD_createDStream() : NULL,
                       .piece = piece,
                       .encoding = encoding,
                       .decoder = encoding ? g_iconv_open("UTF-8", encoding) : NULL,
                       .undecoded = undecoded};
    bool is_read = shelf->fetch(shelf, file, json_int(file, "from"), json_int(file, "to") ?: json_int(file, "size"),
                                take, &content, error);
    inflateEnd(&gzip);
    ZSTD_freeDStream(content.zstd);
    if (encoding)
        g_iconv_close(content.decoder);
    return is_read && (content.is_stopped || !(content.is_inside_frame || undecoded->len) ||
                       fail(error, ERROR_DATA, "it is cut off before its end"));
}

/* Decompresses a file piece by piece, as the ending of its name calls for. It is the first stage in content.c. */
#pragma once

#include "worker/format/byte_sink.h"

typedef enum { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD } Compression;

/* Returns the compression that the ending of a file's name stands for, in any letter case. */
Compression decompressor_detect(const char *file_name);

/* Returns the name without an ending that stands for compression, as a.csv for a.csv.gz. The caller frees it. */
char *decompressor_strip_ending(const char *file_name);

typedef struct Decompressor Decompressor;

/* Makes a decompressor that gives its output to `sink`. With COMPRESSION_NONE, it passes bytes on as they are. */
Decompressor *decompressor_new(Compression compression, ByteSink sink, void *sink_context);
void decompressor_free(Decompressor *decompressor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decompressor, decompressor_free)

/* Takes the next piece of the file. This is a ByteSink, whose `context` is a Decompressor. Returns false once its own
 * sink does, and fails with a data error if the bytes are not in the format. */
bool decompressor_feed(void *context, const char *data, size_t size, GError **error);

/* Whether the bytes so far end inside a compressed frame. If they are the whole file, it has been cut off. */
bool decompressor_is_inside_frame(const Decompressor *decompressor);

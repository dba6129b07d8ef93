/* A file's text: fetched, decompressed as its name says, and decoded to UTF-8, with no byte-order mark. */
#pragma once

#include "worker/connectors/files/file_store.h"

/* `file` is {name, identity, size}, and for a piece of it also {from, to}. `encoding` is NULL for UTF-8. Succeeds if
 * the text has ended as its format says that it must, or if the sink stopped with no error. */
bool content_read(FileStore *shelf, const json_t *file, const char *encoding, ByteSink sink, void *context,
                  GError **error);

/* Whether a piece of the file can be read without what comes before it. */
bool content_is_plain(const char *name, const char *encoding);
/* "csv", "jsonl" or "json", by the name's ending; NULL if that does not say. */
const char *content_format(const char *name);

/* Presents one file of a store to a format, as a FormatInput.
 *
 * When the format asks for the file's text, the bytes pass through these stages, each of which calls the next:
 *
 *   the store  ->  decompressor  ->  text decoder  ->  the format's sink */
#pragma once

#include "worker/connectors/files/file_store.h"
#include "worker/connectors/files/settings.h"
#include "worker/format/format.h"

/* The caller fills in the first four members, all of which are borrowed. */
typedef struct {
    const FileStore *store;
    const FilesSettings *settings;
    const FileInfo *file;
    const FileRange *range; /* NULL for the whole file */

    /* Set once a read has failed with an error of the store's own, and not with one from a later stage. */
    bool has_store_failed;
} FileContent;

/* Returns the format to read the file with: the one that the settings name, or else the one that the file's name
 * selects. Fails with a config error if there is neither, or if the format must seek and the file does not allow it. */
const Format *content_choose_format(const FileContent *content, GError **error);

/* Whether the file's stored bytes are its text, so that any part of it can be read without what comes before. */
bool content_is_seekable(const FileContent *content);

/* Returns an input that reads from `content`, which must outlast it. It has no known columns, and asks for no split. */
FormatInput content_as_input(FileContent *content);

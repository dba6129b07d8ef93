/* Selects the files of a store that belong to a collection.
 *
 * A file belongs if its name matches the glob in the setting `files`. Left out are hidden files, those that are named
 * as programs name a file while they write it, and those in the collection's `archive`. */
#pragma once

#include "worker/connectors/files/file_store.h"
#include "worker/connectors/files/settings.h"

/* Lists the store, and returns a new array of FileInfo in order of name. The array owns the files and their strings.
 * Fails if the listing does, if a selected name is not UTF-8, or if more than 200,000 files are selected. */
GPtrArray *file_selection_list(const FileStore *store, const FilesSettings *settings, GError **error);

/* Returns the file with this name in an array from file_selection_list(), or NULL. The result is borrowed. */
const FileInfo *file_selection_find(const GPtrArray *files, const char *name);

/* Which of a shelf's files are a collection's. */
#pragma once

#include "worker/connectors/files/file_store.h"

FileStore *inventory_open_shelf(const json_t *connection, GError **error);

/* [{name, size, identity, age_ms}] of the files that `files` matches, in order of name. Those that are hidden, named as
 * unfinished, or in the collection's `archive` are left out. */
json_t *inventory_list(FileStore *shelf, const json_t *settings, GError **error);

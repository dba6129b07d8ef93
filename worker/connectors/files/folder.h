/* A FileStore for a local folder, or for one that every worker mounts.
 *
 * A file's identity is its size and its times. A file can be seen while it is still being written, so a listing gives
 * each file's age, and the store can ask the kernel whether a writer has it open. */
#pragma once

#include "worker/connectors/files/file_store.h"

/* Opens the folder at `url`, which is a path or a file: URL. Fails with a config error if the folder is missing, or is
 * not among those that this worker may read. */
FileStore *folder_open(const char *url, GError **error);

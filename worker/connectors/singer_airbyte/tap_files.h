/* The files in which a Singer or Airbyte program gets its config, its catalog and its state.
 *
 * These files hold secrets, and a slot may be killed at any moment, with no chance to clean up. So their content is
 * only ever in memory. The program gets the path of a symbolic link in a temporary folder, such as
 * /tmp/tidemark-XXXXXX/config.json, which leads to a descriptor of this process. A slot that is killed leaves only
 * links that lead nowhere. */
#pragma once

#include "common/base/error.h"

typedef struct TapFiles TapFiles;

/* Makes the temporary folder. Fails with ERROR_TRANSIENT if that cannot be done. */
TapFiles *tap_files_new(GError **error);

/* Removes the files and the folder. */
void tap_files_free(TapFiles *files);

/* Creates the file `name`, or replaces its content. Returns its path, which lasts as long as `files`. If the file
 * cannot be written, returns a path that does not exist, and leaves it to the program to complain about that. */
const char *tap_files_write(TapFiles *files, const char *name, const char *content);

/* Returns the present content of the file `name`, which the program may have rewritten, newly allocated. Returns NULL
 * if the file cannot be read. */
char *tap_files_read(const TapFiles *files, const char *name);

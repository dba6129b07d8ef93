/* Reads and writes whole text files that fit in memory, such as a secret in the home or PostgreSQL's PG_VERSION. */
#pragma once

#include "common/base/error.h"

/* The content of the file `name` in `folder`, without the white space at its end. Newly allocated; NULL if the file
 * cannot be read. */
char *small_file_read(const char *folder, const char *name);

/* Replaces the file `name` in `folder` with `content` and a line end. Only its owner may read the file. It appears
 * whole or not at all, and is on disk when this returns. Fails with GLib's own error. */
bool small_file_write(const char *folder, const char *name, const char *content, GError **error);

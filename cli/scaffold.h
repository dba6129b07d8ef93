/* Writes the files of a new connector, for `tidemark connector new`.
 *
 * The files are copies of examples/starter, which the build embeds in the program, with the word "starter" replaced by
 * the new connector's name. So the new connector works as it stands. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Writes a connector called `name` into `folder`, which it makes if need be, and lists each file on standard error.
 * `language` is "c", "python" or "js".
 *
 * It overwrites nothing. It fails if the connector's own source file exists, or if a file cannot be written. Files that
 * all C connectors in the folder share are left as they are. */
bool scaffold_write(const char *folder, const char *name, const char *language, GError **error);

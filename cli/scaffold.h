/* `tidemark connector new`: writing a connector that works as it stands, from the files of examples/starter. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Into `folder`, which it makes. Overwrites nothing. `language` is c, python or js. Lists each file on standard error.
 */
bool scaffold_write(const char *folder, const char *name, const char *language, GError **error);

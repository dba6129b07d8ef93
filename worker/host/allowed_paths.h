/* What a worker may run and read, so that the RPC token is no shell.
 *
 * A cluster's worker runs only the programs in its connector folder, and reads only under the folders that it was
 * given. One that a command starts for its own file has no such limits, and takes paths from beside that file. All
 * this travels in the environment, and so reaches the slots. */
#pragma once

#include "common/base/json.h"

#define PREMISES_CONNECTORS "TIDEMARK_CONNECTORS" /* the connector folder */
#define PREMISES_FILES "TIDEMARK_FILES"           /* the folders to read, with colons between */
#define PREMISES_BASE "TIDEMARK_BASE"             /* the folder of the command's file */

/* Each returns an absolute path, newly allocated, or fails with a config error about `setting`. */
char *allowed_program_resolve(const char *name, const char *setting, GError **error);
/* With no symbolic link left in it. */
char *allowed_path_resolve(const char *path, const char *setting, GError **error);

/* Where programs run. */
const char *premises_folder(void);

/* By default, `connectors` beside a command's file. Newly allocated; NULL if there is none. */
char *premises_connector_folder(void);

/* Running PostgreSQL's own programs on a private data folder.
 *
 * PostgreSQL refuses to run as root, so for root they run as the user `postgres`. That user cannot
 * enter TIDEMARK_HOME, so the folder is handed over as an open descriptor, and named through /proc. */
#pragma once

#include "common/base/error.h"

/* Makes a cluster in the empty `folder`, with no network and a password for every role, and runs
 * `setup`, SQL with no blank line, in it. */
bool server_create(const char *folder, const char *setup, GError **error);

/* Both wait until it is done. The socket is in `folder`. */
bool server_start(const char *folder, GError **error);
bool server_stop(const char *folder, GError **error);

/* The path of a program such as psql, newly allocated: of the folder's version, if `folder` is not NULL. */
char *server_find_program(const char *name, const char *folder, GError **error);

/* Creates, starts and stops the private PostgreSQL, by running PostgreSQL's own programs on its data folder. database.c
 * decides when.
 *
 * PostgreSQL refuses to run as root, so for root the programs run as the user `postgres`, or else `nobody`. That user
 * cannot enter the home, which is closed to others. So the data folder is handed over as an open descriptor, and the
 * programs are given a path to it through /proc.
 *
 * When a program fails, the error is ERROR_PERMANENT, and quotes the end of its output. */
#pragma once

#include "common/base/error.h"

/* Makes a database cluster in the empty `folder`, and runs `setup_sql` in it as the superuser. The cluster does not
 * listen on the network, and asks every role for a password. `setup_sql` must have no blank line, since in single-user
 * mode a blank line ends a command. */
bool postgres_server_create(const char *folder, const char *setup_sql, GError **error);

/* Starts the server, and waits until it takes connections. Its socket is in `folder`. The server does not end with this
 * process. */
bool postgres_server_start(const char *folder, GError **error);

/* Stops the server if it is running, and waits until it has. Sessions that are still open are ended. */
bool postgres_server_stop(const char *folder, GError **error);

/* The path of one of PostgreSQL's programs, such as psql, newly allocated. Debian's folders are searched first, for the
 * version that made the data folder `folder`, or for the newest if `folder` is NULL. PATH is searched after that. Fails
 * with ERROR_CONFIG if the program is not installed. */
char *postgres_server_find_program(const char *name, const char *folder, GError **error);

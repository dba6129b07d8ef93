/* The home: the folder in which commands keep local state, closed to other users.
 *
 * It holds the generated secrets, the private database, and the address of a coordinator that stays up. Commands that
 * share a home therefore share a cluster. The folder is made only when something is put there, so a command that fails
 * early leaves nothing behind. */
#pragma once

#include "common/base/error.h"

typedef struct Home Home;

/* Finds the home, without making it. It is where TIDEMARK_HOME says, or else `.tidemark` beside the configuration
 * file. */
Home *home_new(const char *config_path);
void home_free(Home *home);

/* The absolute path of the home itself. Borrowed. */
const char *home_folder(const Home *home);

/* The absolute path of the configuration file's folder, in which the file's relative paths begin. Borrowed. */
const char *home_base(const Home *home);

/* The absolute path of `name` inside the home, newly allocated. */
char *home_path(const Home *home, const char *name);

/* Makes the folder if need be, and closes it to other users. Fails with ERROR_CONFIG if it cannot be made, if it is
 * another user's, or if it is a shared folder such as /tmp. */
bool home_prepare(const Home *home, GError **error);

/* The content of the small file `name` in the home, without its line end. Newly allocated; NULL if unreadable. */
char *home_read(const Home *home, const char *name);

/* Prepares the home, and replaces its file `name` with the one line `content`. No reader sees half of the file. */
bool home_write(const Home *home, const char *name, const char *content, GError **error);

/* Returns the secret that the home keeps in its file `name`, newly allocated and registered for redaction. The first
 * call generates it, and two commands that race to do so get the same one. Fails if it cannot be stored or read. */
char *home_keep_secret(const Home *home, const char *name, GError **error);

/* Returns the value of the environment variable `name`, or else does as home_keep_secret(). Either is newly allocated
 * and registered for redaction. The variable may hold a list, as secret_split() takes it. Fails with ERROR_CONFIG if a
 * secret in it is too short. */
char *home_secret(const Home *home, const char *name, GError **error);

/* The value of an environment variable, or NULL if it is unset or empty. Borrowed. */
const char *environment_value(const char *name);

/* TIDEMARK_HOME: local state, closed to other users. It is made only when something is put there. */
#pragma once

#include "common/base/error.h"

typedef struct Home Home;

/* Where TIDEMARK_HOME says, or else `.tidemark` beside the configuration file. */
Home *home_new(const char *config_path);
void home_free(Home *home);

/* The configuration file's folder, as an absolute path. */
const char *home_base(const Home *home);
/* The absolute path of `name` inside it, newly allocated. */
char *home_path(const Home *home, const char *name);

/* Makes the folder if need be, and closes it to others. */
bool home_prepare(const Home *home, GError **error);

/* The content of a small file there, without its line end, or NULL. */
char *home_read(const Home *home, const char *name);
bool home_write(const Home *home, const char *name, const char *content, GError **error);

/* The secret kept in the file `name`, which is generated once, even if two commands race to. */
char *home_keep_secret(const Home *home, const char *name, GError **error);

/* The environment's value of `variable`, or else the one kept here. Either is registered for redaction.
 * The former may be a list, as secret_split() takes it. */
char *home_secret(const Home *home, const char *variable, GError **error);

/* A variable's value, or NULL if it is unset or empty. */
const char *variable(const char *name);

/* Fills in ${env.NAME} in the values of the configuration file, and collects the values that may be credentials.
 *
 * A variable that is not set is no error at first. `tidemark apply --connection shop` uses only one connection, and
 * must work without the variables of the others. Which values belong to that connection is known only once the whole
 * file is loaded, because a YAML alias can bring in a value from anywhere. So filling has two steps:
 *
 * 1. While the file is loaded, env_filler_fill() leaves the text "${env." in place of a variable that has no value, and
 *    remembers an error for it.
 * 2. After the unwanted parts have been removed, env_filler_check_all_filled() looks for that text in what is left.
 *
 * With SHOP_URL set and TOKEN not, "${env.SHOP_URL}" becomes the URL, and "Bearer ${env.TOKEN}" becomes "Bearer
 * ${env.". The file is then refused only if the second value is in a part that is used. */
#pragma once

#include "common/base/error.h"

typedef struct EnvFiller EnvFiller;

/* `file` names the file in messages. `connection` is the only connection that will be used, or NULL if the whole file
 * will be. Credentials are added to the array `secrets`. Borrows `file` and `secrets`. */
EnvFiller *env_filler_new(const char *file, const char *connection, json_t *secrets);
void env_filler_free(EnvFiller *filler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EnvFiller, env_filler_free)

/* Returns a copy of `text` with its variables filled in. A variable's own value is not searched for further variables.
 * `path` is the dotted path of the value in the file, and `line` is its line, from 1. Fails with ERROR_CONFIG if a
 * variable has no closing brace. */
char *env_filler_fill(EnvFiller *filler, const char *text, const char *path, size_t line, GError **error);

/* Fails with ERROR_CONFIG, naming a variable and its line, if a variable had no value and `used` still needs one.
 * `used` is the part of the loaded file that the command will use. */
bool env_filler_check_all_filled(EnvFiller *filler, const json_t *used, GError **error);

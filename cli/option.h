/* Command-line options.
 *
 * An option is a Setting, the same kind of table row that describes tidemark.yaml. GLib's parser only collects each
 * option's text. settings_parse() then types it, checks its bounds and fills in defaults, so options and settings obey
 * the same rules. The manual and the shell completion ask the questions below, so they agree with the parser. */
#pragma once

#include "common/config/setting.h"

/* Parses `argv` by the table `options`, which it adds to `parser`. `argv` begins with the command's name.
 *
 * Returns an object of the options' typed values and defaults, and sets `*args` to an array of the remaining arguments.
 * The caller owns both. Fails with ERROR_CONFIG for an unknown option or a wrong value. For --help, GLib prints the
 * help and ends the process. */
json_t *option_parse_all(GOptionContext *parser, const Setting *options, char **argv, json_t **args, GError **error);

/* Whether --help, the manual and completion show the option. The others are for Tidemark's own child processes. */
bool option_is_public(const Setting *option);

/* Whether the option is --file, which may also be given as -f. */
bool option_is_file(const Setting *option);

/* Whether the option is followed by a value. One that is not is a flag. */
bool option_takes_value(const Setting *option);

/* Whether all values count when the option is given several times. For other options, only the last one does. */
bool option_repeats(const Setting *option);

/* What stands for the option's value in help, such as "N" in --limit=N. NULL for a flag. */
const char *option_placeholder(const Setting *option);

/* The option's help, followed by its default if it has one. Newly allocated; NULL for a hidden option. */
char *option_describe(const Setting *option);

/* Explains a syntax error in the configuration file.
 *
 * libyaml says what it found, in the terms of the YAML specification. This adds the line, and a guess at what the user
 * did: the usual causes are tabs, missing quotes, and text that was pasted from a web page. */
#pragma once

#include <yaml.h>

#include "common/base/error.h"

/* Sets an ERROR_CONFIG, which begins with FILE:LINE, for the error that `parser` has stopped at. `text` is the parser's
 * input, and `file` is its name. */
void yaml_syntax_set_error(const yaml_parser_t *parser, const char *file, const char *text, GError **error);

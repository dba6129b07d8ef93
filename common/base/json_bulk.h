/* Reads and writes JSON that may have megabytes of strings, as a call of `row.write` has.
 *
 * jansson handles a string one character at a time, and takes longer over a row than PostgreSQL does. These give the
 * same results as json_parse() and json_format(), with yajl doing the work on the text. */
#pragma once

#include "common/base/json.h"

json_t *json_bulk_parse(const char *text, size_t size, GError **error);

/* The caller frees the result. */
char *json_bulk_format(const json_t *value);

/* A collection's `request`, with its ${variables} filled in and escaped for where they stand.
 *
 * `variables` is an object of text by name: "page", "window.from", "window.to". One that is absent is
 * unset, and the parameter or header that uses it is left out. */
#pragma once

#include "common/error.h"

/* Checks that only known variables are used, and that those in the path are always set. */
bool request_check(const json_t *collection, GError **error);

bool request_uses(const json_t *collection, const char *variable);

char *request_url(const json_t *connection, const json_t *collection, const json_t *variables);
json_t *request_headers(const json_t *collection, const json_t *variables, GError **error);

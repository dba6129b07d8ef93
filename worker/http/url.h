/* Addresses and headers as text: checking them, and adding to them. */
#pragma once

#include "common/base/error.h"

#define URI_FLAGS (G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_SCHEME_NORMALIZE)

/* Each fails, naming `setting`, unless its subject could be sent as it is. The first adds to the array
 * `secrets` any that the address has in its path or its query. */
bool http_check_url(const char *url, const char *setting, json_t *secrets, GError **error);
bool http_check_headers(const json_t *headers, const char *setting, GError **error);

/* Adds to `secrets` the values of those parameters after the ? in `address` that are named like one, and the
 * segments of its path that look like a token. */
void http_collect_secrets(const char *address, json_t *secrets);

/* Appends name=value to a query or a form, escaped, with `separator` before it unless that is 0. */
void http_append_parameter(GString *text, char separator, const char *name, const char *value);

/* {name: value} of the parameters after the ? in `address`. */
json_t *http_parse_query(const char *address);

/* Addresses and headers as text, before any request is made.
 *
 * Connectors use this module to check their settings, to find the secrets that a user has written into an address, and
 * to build a query or a form. Nothing here touches the network. */
#pragma once

#include "common/base/error.h"

/* How every address is parsed: percent-escapes stay as they are, and a scheme's default port counts as not given. */
#define URI_FLAGS (G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_SCHEME_NORMALIZE)

/* Fails, with a config error about `setting`, unless `url` is an HTTP or HTTPS address with a host, and with no user or
 * password. On success, adds to `secrets` what url_collect_secrets() finds in it. `secrets` may be NULL. */
bool url_check(const char *url, const char *setting, json_t *secrets, GError **error);

/* Fails, with a config error about `setting`, if one of `headers` has a name that HTTP does not allow, or a value with
 * a line break. `headers` is an object of strings, or NULL. */
bool http_check_headers(const json_t *headers, const char *setting, GError **error);

/* Adds to the array `secrets` the parts of `address` that are likely to be credentials: the value of each query
 * parameter with a name such as api_key, and each segment of the path that looks like a token. `address` is a URL or a
 * path, and may have ${variables} in it. */
void url_collect_secrets(const char *address, json_t *secrets);

/* Appends name=value to a query or a form, with both escaped. `separator` goes in front, unless it is 0. */
void url_append_parameter(GString *text, char separator, const char *name, const char *value);

/* Returns a new object, {name: value}, of the parameters after the ? in `address`, unescaped. Of two parameters with
 * one name, the last wins. */
json_t *url_parse_query(const char *address);

/* The length of the scheme, host and port with which `url` begins: 19 for "https://example.com/v1". `url` must have
 * passed url_check(). */
size_t url_origin_length(const char *url);

/* Whether `address` has the scheme, host and port of `origin_url`, which must have passed url_check(). */
bool url_is_within_origin(GUri *address, const char *origin_url);

/* Returns the path and the query of `url` behind the scheme, host and port of `origin_url`, newly allocated. A `url`
 * that would not pass url_check() is returned as it is. */
char *url_move_to_origin(const char *url, const char *origin_url);

/* Returns the last segment of the path of `url` that is not empty, unescaped and newly allocated: "7" for
 * "/items/7/?full=1". `url` may be relative. */
char *url_last_segment(const char *url);

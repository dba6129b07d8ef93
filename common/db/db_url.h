/* Finds the passwords in a PostgreSQL connection string, so that they can be kept out of logs and errors, and
 * compares the addresses in two such strings.
 *
 * The string is a URL, or a list of keyword=value, as libpq takes it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Appends the passwords in `url` to the array `secrets`. Returns false if `url` is malformed. Such a string must not be
 * used or quoted, because there is no telling which part of it is the password. */
bool db_url_secrets(const char *url, json_t *secrets);

/* Registers the passwords in `url` with common/base/redact.h. */
void db_url_redact(const char *url);

/* Whether two connection strings name the same database at the same address, whatever their other options. */
bool db_urls_have_same_address(const char *url, const char *other_url);

/* Finds the credentials in the config and the state of a Singer or Airbyte program.
 *
 * Both are JSON whose shape only the program knows, so no table of settings can mark their secrets. They are recognised
 * by the names of their members instead, and are then kept out of logs and errors. */
#pragma once

#include "common/base/json.h"

/* Appends to the array `secrets` each string in `value` that looks like a credential. A string counts if its member, or
 * one that encloses it, has a name such as `password` or `token`. Parts of strings count too: the password in a URL,
 * and the value of a pair with such a name in a query or a connection string. `value` may be NULL. */
void tap_secrets_collect(const json_t *value, json_t *secrets);

/* Registers the credentials in the JSON text `json` for redaction. Does nothing if `json` is not valid JSON. */
void tap_secrets_redact(const char *json);

/* Returns whether `config`, which may be NULL, names a refresh token anywhere. Such a token may be valid only once. */
bool tap_secrets_have_refresh_token(const json_t *config);

/* Returns a new object {token: true} with the values of all refresh tokens in `config`, which may be NULL. */
json_t *tap_secrets_list_refresh_tokens(const json_t *config);

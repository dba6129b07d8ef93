/* A coordinator's way to schema tidemark: one session, opened again when it is lost, and the keys to
 * the settings sealed there. */
#pragma once

#include "common/db/db.h"

typedef struct Store Store;

/* Connects and migrates. Borrows `url`. `secret_keys` is as secret_split() takes it. */
Store *store_open(const char *url, const char *secret_keys, GError **error);
void store_free(Store *store);

/* As their db_ namesakes. After a transient error, the statement may or may not have taken effect. */
PGresult *store_query(Store *store, const char *sql, const DbArg *args, GError **error);
bool store_exec(Store *store, const char *sql, const DbArg *args, GError **error);
json_t *store_get_json(Store *store, const char *sql, const DbArg *args, GError **error);

/* Fails, with a permanent error, once another release has migrated the schema. */
bool store_check_schema(Store *store, GError **error);

/* Encrypts an entry of config_parse() under the first key, as {label, sealed, digest}. */
json_t *store_seal(const Store *store, const char *label, const json_t *entry);

/* The entry in a row that has {label, sealed}, under whichever key opens it. Registers its secrets. */
json_t *store_open_entry(const Store *store, const json_t *row, GError **error);

/* Replaces `sealed` in such a row by the entry's `settings` and `state_key`, and appends the entry's secrets to the
 * array `secrets`, which may be NULL. A row with nothing sealed is left as it is. */
bool store_unseal(const Store *store, json_t *row, json_t *secrets, GError **error);
/* Does so for the `collection`, `source`, `target` and `sink` of a brief, and gives it their `secrets`. */
bool store_unseal_brief(const Store *store, json_t *brief, GError **error);

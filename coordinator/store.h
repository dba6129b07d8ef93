/* A coordinator's way to schema tidemark: one session, opened again when it is lost, and the key to
 * the settings sealed there. */
#pragma once

#include "common/db.h"

typedef struct Store Store;

/* Connects and migrates. Borrows both strings. */
Store *store_open(const char *url, const char *secret_key, GError **error);
void store_free(Store *store);

/* As their db_ namesakes. After a transient error, the statement may or may not have taken effect. */
PGresult *store_query(Store *store, const char *sql, const DbArg *args, GError **error);
bool store_exec(Store *store, const char *sql, const DbArg *args, GError **error);
json_t *store_get_json(Store *store, const char *sql, const DbArg *args, GError **error);

/* The row to store for an entry of config_parse(): {name, digest, sealed}. `kind` is "connection" or
 * "collection". */
json_t *store_seal(const Store *store, const char *kind, const char *name, const json_t *entry);

/* Replaces `sealed` in such a row by the entry's `settings`, and appends the entry's secrets to the
 * array `secrets`, registering them for redaction. A row with nothing sealed is left as it is. */
bool store_unseal(const Store *store, const char *kind, json_t *row, json_t *secrets, GError **error);

/* A coordinator's access to schema tidemark: one database session, and the keys to the settings that are stored there.
 *
 * The session is opened again when it is lost, so a caller sees an outage only as statements that fail with a transient
 * error.
 *
 * Settings may hold credentials, so they are stored sealed, which means encrypted under TIDEMARK_SECRET_KEY. What is
 * sealed is an entry: a JSON object such as the {settings, secrets} of config_parse(). The SQL functions give it back
 * in a row that has the members {label, sealed}, beside others such as `name`. */
#pragma once

#include "common/db/db.h"
#include "common/protocol/run_context.h"

typedef struct Store Store;

/* Connects, and migrates the schema. Borrows `url`. `secret_keys` is a list as secret_split() takes it: the first key
 * seals, and any may open. */
Store *store_open(const char *url, const char *secret_keys, GError **error);
void store_free(Store *store);

/* These run one statement, as db_query(), db_exec() and db_get_json() do. After a transient error, the statement may or
 * may not have taken effect. */
PGresult *store_query(Store *store, const char *sql, const DbArg *args, GError **error);
bool store_exec(Store *store, const char *sql, const DbArg *args, GError **error);
json_t *store_get_json(Store *store, const char *sql, const DbArg *args, GError **error);

/* Runs a query whose value is a JSON boolean, and sets `*flag` to it. NULL counts as false. */
bool store_get_flag(Store *store, const char *sql, const DbArg *args, bool *flag, GError **error);

/* Fails with ERROR_PERMANENT once a newer release has migrated the schema. */
bool store_check_schema(Store *store, GError **error);

/* Encrypts an entry, and returns a new {label, digest, sealed}. The entry will open only under the same label. The
 * digest lets SQL tell whether an entry has changed. */
json_t *store_seal(const Store *store, const char *label, const json_t *entry);

/* Returns a keyed hash by which SQL can tell equal secrets, newly allocated. */
char *store_digest(const Store *store, const json_t *value);

/* Returns a new copy of the entry that is sealed in `row`, and registers its secrets for redaction. Fails with
 * ERROR_CONFIG if none of the keys opens it, as do all the functions below. */
json_t *store_open_entry(const Store *store, const json_t *row, GError **error);

/* Replaces the member `sealed` of `row` by the entry's `settings` and `state_key`. A row with nothing sealed, such as
 * that of the connection `local`, is left as it is. */
bool store_unseal(const Store *store, json_t *row, GError **error);

/* Unseals and decodes a row of tidemark.collection_describe(). The caller frees the result. */
Collection *store_open_collection(const Store *store, const json_t *row, GError **error);

/* Decodes a RunContext whose collection and connections are still sealed, as tidemark.run_adopt() and
 * tidemark.collection_brief() give it. Its `secrets` become those of all its entries. The caller frees the result. */
RunContext *store_open_run_context(const Store *store, const json_t *sealed, GError **error);

/* Returns a new object of an OAuth2 token, sealed as tidemark.token_store() takes it. */
json_t *store_seal_token(const Store *store, const char *token_id, json_t *token);

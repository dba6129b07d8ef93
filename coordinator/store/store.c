#include "coordinator/store/store.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/base/secret.h"
#include "coordinator/store/migrate.h"

enum { STATEMENT_TIMEOUT_MS = 15 * 1000, RECONNECT_PAUSE_MS = 500 };

struct Store {
    const char *url;
    char **secret_keys;
    Db *db;              /* NULL while there is no session */
    GError *outage;      /* why the last try to connect failed */
    int64_t next_try_ms; /* there is no new try to connect before this */
};

static void try_to_connect(Store *store)
{
    DbUse use = {.tag = "tidemark coordinator", .timeout_ms = STATEMENT_TIMEOUT_MS, .writes = true};
    g_clear_error(&store->outage);
    store->db = db_open(store->url, use, &store->outage);

    /* A try may take its whole timeout. Without a pause, every run would make one of its own, one after the other. */
    if (!store->db)
        store->next_try_ms = clock_now_ms() + RECONNECT_PAUSE_MS;
}

/* Sees to it that `store->db` is a live session. Just after a try has failed, it fails at once with that
 * try's error. */
static bool ensure_session(Store *store, GError **error)
{
    if (store->db && db_is_lost(store->db))
        g_clear_pointer(&store->db, db_free);
    if (!store->db && clock_now_ms() >= store->next_try_ms)
        try_to_connect(store);
    if (store->db)
        return true;

    g_propagate_error(error, g_error_copy(store->outage));
    return fail_while(error, "connecting to Tidemark's database");
}

static bool migrate_schema(Store *store, GError **error)
{
    if (!ensure_session(store, error))
        return false;

    int applied;
    if (!migrate(store->db, &applied, error))
        return false;
    if (applied)
        log_info("migrated schema tidemark");
    return true;
}

Store *store_open(const char *url, const char *secret_keys, GError **error)
{
    Store *store = g_new(Store, 1);
    *store = (Store){.url = url, .secret_keys = secret_split(secret_keys)};
    if (!migrate_schema(store, error)) {
        store_free(store);
        return NULL;
    }
    return store;
}

void store_free(Store *store)
{
    g_clear_pointer(&store->db, db_free);
    g_clear_error(&store->outage);
    g_strfreev(store->secret_keys);
    g_free(store);
}

PGresult *store_query(Store *store, const char *sql, const DbArg *args, GError **error)
{
    if (!ensure_session(store, error))
        return NULL;
    return db_query(store->db, sql, args, error);
}

bool store_exec(Store *store, const char *sql, const DbArg *args, GError **error)
{
    if (!ensure_session(store, error))
        return false;
    return db_exec(store->db, sql, args, error);
}

json_t *store_get_json(Store *store, const char *sql, const DbArg *args, GError **error)
{
    if (!ensure_session(store, error))
        return NULL;
    return db_get_json(store->db, sql, args, error);
}

bool store_get_flag(Store *store, const char *sql, const DbArg *args, bool *flag, GError **error)
{
    json_auto_t *value = store_get_json(store, sql, args, error);
    *flag = json_is_true(value);
    return value != NULL;
}

bool store_check_schema(Store *store, GError **error)
{
    if (!ensure_session(store, error))
        return false;
    return migrate_check_version(store->db, error);
}

char *store_digest(const Store *store, const json_t *value)
{
    json_auto_t *wrapped = json_pack("[O]", value);
    return secret_digest(store->secret_keys[0], wrapped);
}

json_t *store_seal(const Store *store, const char *label, const json_t *entry)
{
    const char *key = store->secret_keys[0];
    g_autofree char *sealed = secret_seal(key, label, entry);

    /* The state key is made up by Tidemark, so a new one is no change of the settings. */
    json_auto_t *from_user = json_copy((json_t *)entry);
    json_object_del(from_user, "state_key");
    g_autofree char *digest = secret_digest(key, from_user);

    return json_pack("{ss ss ss}", "label", label, "digest", digest, "sealed", sealed);
}

json_t *store_open_entry(const Store *store, const json_t *row, GError **error)
{
    const char *label = json_text(row, "label");
    const char *sealed = json_text(row, "sealed");

    /* While a key is being rotated, the entry may be under any of them. Only the last one's failure is reported. */
    for (char **key = store->secret_keys; *key; key++) {
        g_clear_error(error);
        json_t *entry = secret_open(*key, label, sealed, error);
        if (entry) {
            redact_add_all(json_get(entry, "secrets"));
            return entry;
        }
    }
    return NULL;
}

/* Does the work of store_unseal(), and appends the entry's secrets to the array `secrets`. */
static bool unseal_row(const Store *store, json_t *row, json_t *secrets, GError **error)
{
    if (!json_get(row, "sealed"))
        return true;

    json_auto_t *entry = store_open_entry(store, row, error);
    if (!entry)
        return false;

    json_each (secret, json_get(entry, "secrets"))
        json_array_append(secrets, secret);
    json_object_del(row, "sealed");
    json_object_set(row, "settings", json_get(entry, "settings"));
    if (json_get(entry, "state_key"))
        json_object_set(row, "state_key", json_get(entry, "state_key"));
    return true;
}

bool store_unseal(const Store *store, json_t *row, GError **error)
{
    json_auto_t *unused_secrets = json_array();
    return unseal_row(store, row, unused_secrets, error);
}

Collection *store_open_collection(const Store *store, const json_t *row, GError **error)
{
    json_auto_t *opened = json_deep_copy(row);
    if (!store_unseal(store, opened, error))
        return NULL;
    return collection_from_json(opened, error);
}

RunContext *store_open_run_context(const Store *store, const json_t *sealed, GError **error)
{
    static const char *const SEALED_MEMBERS[] = {"collection", "source", "target", "sink"};

    json_auto_t *opened = json_deep_copy(sealed);
    json_auto_t *secrets = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(SEALED_MEMBERS); i++)
        if (!unseal_row(store, json_get(opened, SEALED_MEMBERS[i]), secrets, error))
            return NULL;

    json_object_set(opened, "secrets", secrets);
    return run_context_from_json(opened, error);
}

json_t *store_seal_token(const Store *store, const char *token_id, json_t *token)
{
    g_autofree char *label = g_strconcat("token ", token_id, NULL);
    json_auto_t *entry = json_pack("{sO}", "settings", token);
    return store_seal(store, label, entry);
}

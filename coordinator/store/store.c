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
    Db *db;
    GError *outage; /* why the last try to connect failed */
    int64_t next_try_ms;
};

/* Connecting may take its whole timeout, and every run would otherwise have a turn at it. */
static Db *session(Store *store, GError **error)
{
    if (store->db && db_is_lost(store->db))
        g_clear_pointer(&store->db, db_free);
    if (!store->db && clock_now_ms() >= store->next_try_ms) {
        g_clear_error(&store->outage);
        store->db =
            db_open(store->url, (DbUse){"tidemark coordinator", STATEMENT_TIMEOUT_MS, .writes = true}, &store->outage);
        store->next_try_ms = store->db ? 0 : clock_now_ms() + RECONNECT_PAUSE_MS;
    }
    if (!store->db) {
        g_propagate_error(error, g_error_copy(store->outage));
        error_add_context(error, "connecting to Tidemark's database");
    }
    return store->db;
}

Store *store_open(const char *url, const char *secret_keys, GError **error)
{
    Store *store = g_new(Store, 1);
    *store = (Store){.url = url, .secret_keys = secret_split(secret_keys)};
    int applied;
    if (!session(store, error) || !migrate(store->db, &applied, error)) {
        store_free(store);
        return NULL;
    }
    if (applied)
        log_info("migrated schema tidemark");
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
    return session(store, error) ? db_query(store->db, sql, args, error) : NULL;
}

bool store_exec(Store *store, const char *sql, const DbArg *args, GError **error)
{
    return session(store, error) && db_exec(store->db, sql, args, error);
}

json_t *store_get_json(Store *store, const char *sql, const DbArg *args, GError **error)
{
    return session(store, error) ? db_get_json(store->db, sql, args, error) : NULL;
}

bool store_check_schema(Store *store, GError **error)
{
    return session(store, error) && migrate_check_version(store->db, error);
}

json_t *store_seal(const Store *store, const char *label, const json_t *entry)
{
    g_autofree char *sealed = secret_seal(store->secret_keys[0], label, entry);
    json_auto_t *given = json_copy((json_t *)entry);
    json_object_del(given, "state_key");
    g_autofree char *digest = secret_digest(store->secret_keys[0], given);
    return json_pack("{ss ss ss}", "label", label, "digest", digest, "sealed", sealed);
}

json_t *store_open_entry(const Store *store, const json_t *row, GError **error)
{
    json_t *entry = NULL;
    for (char **key = store->secret_keys; *key && !entry; key++)
        entry = secret_open(*key, json_text(row, "label"), json_text(row, "sealed"), key[1] ? NULL : error);
    redact_add_all(json_get(entry, "secrets"));
    return entry;
}

bool store_unseal(const Store *store, json_t *row, json_t *secrets, GError **error)
{
    if (!json_get(row, "sealed"))
        return true;
    json_auto_t *entry = store_open_entry(store, row, error);
    if (!entry)
        return false;
    json_array_extend(secrets, json_get(entry, "secrets"));
    json_object_set(row, "settings", json_get(entry, "settings"));
    json_object_set(row, "state_key", json_get(entry, "state_key"));
    json_object_del(row, "sealed");
    return true;
}

bool store_unseal_brief(const Store *store, json_t *brief, GError **error)
{
    json_t *secrets = json_array();
    json_object_set_new(brief, "secrets", secrets);
    return store_unseal(store, json_get(brief, "collection"), secrets, error) &&
           store_unseal(store, json_get(brief, "source"), secrets, error) &&
           store_unseal(store, json_get(brief, "target"), secrets, error) &&
           store_unseal(store, json_get(brief, "sink"), secrets, error);
}

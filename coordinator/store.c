#include "coordinator/store.h"

#include "common/log.h"
#include "common/redact.h"
#include "common/secret.h"
#include "coordinator/migrate.h"

enum { STATEMENT_TIMEOUT_MS = 30 * 1000 };

struct Store {
    const char *url;
    const char *secret_key;
    Db *db;
};

static Db *session(Store *store, GError **error)
{
    if (store->db && db_is_lost(store->db))
        g_clear_pointer(&store->db, db_free);
    if (!store->db)
        store->db = db_open(store->url, "tidemark coordinator", STATEMENT_TIMEOUT_MS, error);
    if (!store->db)
        error_add_context(error, "connecting to Tidemark's database");
    return store->db;
}

Store *store_open(const char *url, const char *secret_key, GError **error)
{
    Store *store = g_new(Store, 1);
    *store = (Store){.url = url, .secret_key = secret_key};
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

static char *seal_label(const char *kind, const char *name)
{
    return g_strdup_printf("%s \"%s\"", kind, name);
}

json_t *store_seal(const Store *store, const char *kind, const char *name, const json_t *entry)
{
    g_autofree char *label = seal_label(kind, name);
    g_autofree char *sealed = secret_seal(store->secret_key, label, entry);
    g_autofree char *digest = secret_digest(store->secret_key, entry);
    return json_pack("{ss ss ss}", "name", name, "digest", digest, "sealed", sealed);
}

bool store_unseal(const Store *store, const char *kind, json_t *row, json_t *secrets, GError **error)
{
    if (!json_get(row, "sealed"))
        return true;
    g_autofree char *label = seal_label(kind, json_text(row, "name"));
    json_auto_t *entry = secret_open(store->secret_key, label, json_text(row, "sealed"), error);
    if (!entry)
        return false;
    redact_add_all(json_get(entry, "secrets"));
    json_array_extend(secrets, json_get(entry, "secrets"));
    json_object_set(row, "settings", json_get(entry, "settings"));
    json_object_del(row, "sealed");
    return true;
}

/* The methods that store, try out and re-encrypt settings. */
#include "common/config/config.h"

#include "common/base/secret.h"
#include "coordinator/background/sweep.h"
#include "coordinator/methods/config.sql.h"
#include "coordinator/methods/methods.h"
#include "coordinator/store/config_row.h"

/* Workers encrypt what is secret in a collection's checkpoint under a key of its own, so that rotating
 * TIDEMARK_SECRET_KEY need not find every checkpoint and batch. */
static void add_state_key(const Store *store, const json_t *stored, const char *name, json_t *entry)
{
    const json_t *row =
        json_get(stored, name) ?: json_get(stored, json_text(json_get(entry, "settings"), "renamed_from") ?: name);
    json_auto_t *before = row ? store_open_entry(store, row, NULL) : NULL;
    g_autofree char *fresh = secret_generate();
    json_object_set_new(entry, "state_key", json_string(json_text(before, "state_key") ?: fresh));
}

/* The names of the settings that differ. Their values may be secret. */
static json_t *list_differences(const json_t *before, const json_t *after)
{
    json_t *names = json_array();
    json_auto_t *both = json_copy((json_t *)after);
    json_object_update_missing(both, (json_t *)before);
    json_each_member (name, value, both)
        if (!json_equal(json_get(before, name), json_get(after, name)))
            json_array_append_new(names, json_string(name));
    return names;
}

/* Adds `settings` to each change that has any, and says whether one may have left staging behind. */
static bool explain_changes(const Store *store, json_t *changes, const json_t *stored, const json_t *config)
{
    bool orphans = false;
    json_each (change, changes) {
        const char *kind = json_text(change, "kind"), *name = json_text(change, "name");
        g_autofree char *section = g_strconcat(kind, "s", NULL);
        json_auto_t *before = json_text_is(change, "change", "changed")
                                  ? store_open_entry(store, json_get(json_get(stored, kind), name), NULL)
                                  : NULL;
        const json_t *after = json_get(json_get(config, section), name);
        if (before)
            json_object_set_new(change, "settings",
                                list_differences(json_get(before, "settings"), json_get(after, "settings")));
        orphans |= json_text_is(change, "change", "removed") || json_has_text(json_get(change, "settings"), "target");
    }
    return orphans;
}

static json_t *connector_list(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return fleet_describe_connectors(services->fleet);
}

static json_t *config_apply(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    Store *store = services->store;
    json_auto_t *stored = store_get_json(store, SQL_READ_STORED, NULL, error);
    json_auto_t *config = stored ? method_parse_config(services, params, json_get(stored, "first_names"), error) : NULL;
    /* Listed now, since a connection may be about to go. */
    json_auto_t *targets = config ? sweep_list_targets(store, error) : NULL;
    if (!targets)
        return NULL;

    json_auto_t *connections = json_array();
    json_auto_t *collections = json_array();
    json_each_member (name, entry, json_get(config, "connections"))
        json_array_append_new(connections, entry_for_connection(store, name, entry));
    json_each_member (name, entry, json_get(config, "collections")) {
        add_state_key(store, json_get(stored, "collection"), name, entry);
        json_array_append_new(collections, entry_for_collection(store, name, entry));
    }
    json_auto_t *options = json_pack("{sO* sb sb}", "reload", json_get(params, "reload"), "prune",
                                     json_flag(params, "prune"), "dry_run", json_flag(params, "dry_run"));
    json_t *changes = store_get_json(store, SQL_APPLY_CONFIG, DB_ARGS(connections, collections, options), error);
    if (explain_changes(store, changes, stored, config) && !json_flag(params, "dry_run"))
        sweep_targets(store, services->errands, targets);
    return method_wrap("changes", changes);
}

static json_t *config_rekey(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *rows = store_get_json(services->store, SQL_LIST_SEALED, NULL, error);
    json_auto_t *resealed = json_array();
    json_each (row, rows) {
        /* An old run's settings may be under a key that was lost, and nothing needs them. */
        json_auto_t *entry = store_open_entry(services->store, row, json_flag(row, "is_current") ? error : NULL);
        if (!entry && json_flag(row, "is_current"))
            return NULL;
        if (entry && json_object_update_new(row, store_seal(services->store, json_text(row, "label"), entry)) == 0)
            json_array_append(resealed, row);
    }
    if (!rows || !store_exec(services->store, "SELECT tidemark.sealed_replace($1)", DB_ARGS(resealed), error))
        return NULL;
    return json_pack("{sI}", "entries", (json_int_t)json_array_size(resealed));
}

static json_t *order_stored_check(Services *services, const json_t *params, GError **error)
{
    json_auto_t *secrets = json_array();
    json_auto_t *source = method_get_one(services, "SELECT tidemark.connection_describe($1)",
                                         DB_ARGS(json_text(params, "connection")), params, "connection", error);
    if (!source || !store_unseal(services->store, source, secrets, error))
        return NULL;
    return json_pack("{ss sO sO}", "kind", "check", "source", source, "secrets", secrets);
}

static json_t *connection_check(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_t *order = json_get(params, "config") ? method_order_for(services, params, "check", error)
                                               : order_stored_check(services, params, error);
    return method_run_errand(services, order, params, call);
}

static json_t *collection_preview(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_t *order = method_order_for(services, params, "preview", error);
    json_object_del(order, "installation"); /* so that it is taken for no run, and sees no position */
    return method_run_errand(services, order, params, call);
}

/* clang-format off */
const RpcMethod CONFIG_METHODS[] = {
    {"config.apply", "Validates and stores connections and collections, all or none. Returns `changes`.",
     PARAMS({"config", SETTING_OBJECT, .required = true, .help = "The content of `tidemark.yaml`, as JSON."},
            {"reload", SETTING_NAMES, .help = "Collections that may lose a checkpoint which the change makes wrong."},
            {"prune", SETTING_BOOLEAN, .help = "Remove what is stored and is not in `config`. Tables stay."},
            {"dry_run", SETTING_BOOLEAN, .help = "Store nothing."},
            PARAM_SECRETS),
     "{'config': {'collections': {'orders': {'source': 'local', 'query': 'SELECT 1 AS id', 'watermark': 'id'}}}}",
     config_apply},
    {"config.rekey", "Encrypts all stored settings under the first key in `TIDEMARK_SECRET_KEY`. Returns `entries`.",
     PARAMS(), "{}", config_rekey},
    {"connector.list", "Returns the `descriptions` of the connectors in workers' folders, and the `faults` of others.",
     PARAMS(), "{}", connector_list},
    {"connection.check", "Has a worker try a connection, and stores no row. Returns `detail`.",
     PARAMS({"connection", SETTING_TEXT, .required = true, .help = "The connection's name."},
            {"collection", SETTING_TEXT, .help = "A collection in `config`, whose first request is to be tried."},
            PARAM_CONFIG),
     "{'connection': 'local'}", connection_check},
    {"collection.preview", "Reads a few rows, and returns what they would become in each of `tables`. Stores nothing.",
     PARAMS(PARAM_COLLECTION,
            {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, .help = "How many rows to read."},
            PARAM_CONFIG),
     "{'collection': 'orders', 'limit': 3}", collection_preview},
    {},
};
/* clang-format on */

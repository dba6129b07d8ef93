/* The methods that store settings, try them out, and encrypt them anew. */
#include "common/base/secret.h"
#include "common/config/set_overrides.h"
#include "coordinator/background/sweep.h"
#include "coordinator/methods/config.sql.h"
#include "coordinator/methods/methods.h"
#include "coordinator/store/config_row.h"
#include "coordinator/store/set_tables.h"

/* In the functions below, `stored` is the result of SQL_READ_STORED, and `config` is that of config_parse(). */

/* Returns the stored entry of a connection or a collection, as `kind` says. Returns NULL if there is none of that name,
 * or if it is under a key that has been lost. Applying the file again is the cure for that, and so must not fail. */
static json_t *open_stored_entry(const Store *store, const json_t *stored, const char *kind, const char *name)
{
    const json_t *row = json_get(json_get(stored, kind), name);
    if (!row)
        return NULL;
    return store_open_entry(store, row, NULL);
}

/* Gives a collection's entry its state key: the one that it has had so far, under this name or its former one, or else
 * a new one.
 *
 * Workers encrypt what is secret in a collection's checkpoint and batches under this key. It is sealed with the
 * settings, so rotating TIDEMARK_SECRET_KEY need not find every checkpoint and batch. */
static void add_state_key(const Store *store, const json_t *stored, const char *name, json_t *entry)
{
    const char *former_name = json_text(json_get(entry, "settings"), "renamed_from");
    const char *stored_name = name;
    if (former_name && !json_get(json_get(stored, "collection"), name))
        stored_name = former_name;

    json_auto_t *old_entry = open_stored_entry(store, stored, "collection", stored_name);
    g_autofree char *key = g_strdup(json_text(old_entry, "state_key"));
    if (!key)
        key = secret_generate();
    json_object_set_new(entry, "state_key", json_string(key));
}

/* Stores all of `config` or none of it, and returns what has changed, as a new [{kind, name, change}]. Adds a state key
 * to each collection of `config`. With the parameter `dry_run`, it only says what would change. */
static json_t *store_config(Store *store, const json_t *params, const json_t *stored, json_t *config, GError **error)
{
    json_auto_t *connections = json_array();
    json_each_member (name, entry, json_get(config, "connections"))
        json_array_append_new(connections, config_row_for_connection(store, name, entry));

    json_auto_t *collections = json_array();
    json_each_member (name, entry, json_get(config, "collections")) {
        add_state_key(store, stored, name, entry);
        json_t *row = config_row_for_collection(store, name, entry);
        json_array_append_new(collections, row);
        if (json_get(json_get(entry, "settings"), "tables") && !set_tables_add_identities(store, entry, row, error))
            return NULL;
    }

    json_auto_t *options = json_pack("{sO* sb sb}", "reload", json_get(params, "reload"), "prune",
                                     json_flag(params, "prune"), "dry_run", json_flag(params, "dry_run"));
    return store_get_json(store, SQL_APPLY_CONFIG, DB_ARGS(connections, collections, options), error);
}

/* Returns the names of the settings that differ between two sets, and not their values, which may be secret. */
static Names *list_changed_settings(json_t *before, json_t *after)
{
    json_auto_t *in_either = json_copy(after);
    json_object_update_missing(in_either, before);

    Names *names = json_array();
    json_each_member (name, value, in_either)
        if (!json_equal(json_get(before, name), json_get(after, name)))
            json_array_append_new(names, json_string(name));
    return names;
}

/* Adds the member `settings` to one change from store_config(), with the names of the settings that differ. It adds
 * nothing for a connection or a collection that is new or gone, or whose old settings cannot be opened. */
static void add_changed_settings(const Store *store, const json_t *stored, const json_t *config, json_t *change)
{
    if (!json_text_is(change, "change", "changed"))
        return;

    const char *kind = json_text(change, "kind");
    const char *name = json_text(change, "name");
    json_auto_t *before = open_stored_entry(store, stored, kind, name);
    if (!before)
        return;

    g_autofree char *section = g_strconcat(kind, "s", NULL); /* "connections" or "collections" */
    const json_t *after = json_get(json_get(config, section), name);
    Names *changed = list_changed_settings(json_get(before, "settings"), json_get(after, "settings"));
    json_object_set_new(change, "settings", changed);
}

/* Adds the member `notice` to one change from store_config(), if its `watermark: log` does not mean the source's log.
 */
static void add_watermark_notice(const json_t *config, json_t *change)
{
    if (!json_text_is(change, "kind", "collection") || json_text_is(change, "change", "unchanged"))
        return;

    const json_t *entry = json_get(json_get(config, "collections"), json_text(change, "name"));
    const json_t *settings = json_get(entry, "settings");
    if (settings_name_log(settings) && !settings_ask_for_log(settings))
        json_object_set_new(change, "notice",
                            json_string("watermark: log names a column called log here. The source's log is followed "
                                        "only for the table or the tables of a postgres connection, without scan."));
}

/* Whether any of the changes may have left staging tables that no later run will drop. */
static bool may_orphan_staging(const json_t *changes)
{
    json_each (change, changes)
        if (json_text_is(change, "change", "removed") || json_has_text(json_get(change, "settings"), "target"))
            return true;
    return false;
}

static json_t *apply_config(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    Store *store = services->store;
    json_auto_t *stored = store_get_json(store, SQL_READ_STORED, NULL, error);
    if (!stored)
        return NULL;
    json_auto_t *config = method_parse_config(services, params, json_get(stored, "first_names"), error);
    if (!config)
        return NULL;

    /* The targets to sweep are listed before the change, which may remove one of those connections. */
    json_auto_t *targets = sweep_list_targets(store, error);
    if (!targets)
        return NULL;

    json_t *changes = store_config(store, params, stored, config, error);
    if (!changes)
        return NULL;
    json_each (change, changes) {
        add_changed_settings(store, stored, config, change);
        add_watermark_notice(config, change);
    }

    if (may_orphan_staging(changes) && !json_flag(params, "dry_run"))
        sweep_targets(store, services->one_off_tasks, targets);
    return method_wrap("changes", changes);
}

/* Seals a row of SQL_LIST_SEALED under the first key, in place, and appends it to the array `resealed`. */
static bool reseal_row(const Store *store, json_t *row, json_t *resealed, GError **error)
{
    json_auto_t *entry = store_open_entry(store, row, error);
    if (!entry && json_flag(row, "is_current"))
        return false;

    /* An old run's settings may be under a key that was lost. Nothing needs them, so they stay as they are. */
    if (!entry) {
        g_clear_error(error);
        return true;
    }

    json_object_update_new(row, store_seal(store, json_text(row, "label"), entry));
    json_array_append(resealed, row);
    return true;
}

static json_t *rekey_config(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *rows = store_get_json(services->store, SQL_LIST_SEALED, NULL, error);
    if (!rows)
        return NULL;

    json_auto_t *resealed = json_array();
    json_each (row, rows)
        if (!reseal_row(services->store, row, resealed, error))
            return NULL;

    if (!store_exec(services->store, "SELECT tidemark.sealed_replace($1)", DB_ARGS(resealed), error))
        return NULL;
    return method_wrap("entries", json_integer((json_int_t)json_array_size(resealed)));
}

static json_t *list_connectors(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    return known_workers_describe_connectors(fleet_workers(services->fleet));
}

/* Returns the request to try the stored connection that the parameter `connection` names. */
static TaskRequest *make_stored_check(Services *services, const json_t *params, GError **error)
{
    json_auto_t *connection = method_get_one(services, "SELECT tidemark.connection_describe($1)",
                                             DB_ARGS(json_text(params, "connection")), params, "connection", error);
    if (!connection)
        return NULL;

    json_auto_t *sealed = json_pack("{sO}", "source", connection);
    RunContext *context = store_open_run_context(services->store, sealed, error);
    if (!context)
        return NULL;
    return task_request_new(TASK_CHECK, context);
}

/* If the request is about a collection that follows the log, gives it what the name of its slot is made from. */
static bool add_slot_owner(Services *services, TaskRequest *request, GError **error)
{
    Collection *collection = request->run->collection;
    if (!collection || !set_overrides_may_follow_log(collection->settings))
        return true;

    json_auto_t *owner =
        store_get_json(services->store, SQL_FIND_SLOT_OWNER, DB_ARGS(collection->name, collection->first_name), error);
    if (!owner)
        return false;

    request->run->installation = g_strdup(json_text(owner, "installation"));
    g_free(collection->first_name);
    collection->first_name = g_strdup(json_text(owner, "first_name"));
    return true;
}

static json_t *check_connection(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    g_autoptr(TaskRequest) request = NULL;
    if (json_get(params, "config"))
        request = method_make_request(services, params, TASK_CHECK, error);
    else
        request = make_stored_check(services, params, error);
    if (!request)
        return NULL;
    if (!add_slot_owner(services, request, error))
        return NULL;

    method_answer_by_task(services, g_steal_pointer(&request), call);
    return NULL;
}

static json_t *store_signed_in_token(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    const char *connection = json_text(params, "connection");
    const char *token_id = json_text(params, "grant");
    int64_t lifetime_ms = json_int(params, "lifetime_ms");

    json_auto_t *sealed = store_seal_token(services->store, token_id, json_get(params, "token"));
    if (!store_exec(services->store, "SELECT tidemark.token_replace($1, $2, $3, $4)",
                    DB_ARGS(token_id, sealed, lifetime_ms, connection), error))
        return NULL;
    return json_object();
}

static json_t *preview_collection(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    TaskRequest *request = method_make_request(services, params, TASK_PREVIEW, error);
    if (!request)
        return NULL;

    request->limit = json_int(params, "limit");
    request->records = g_strdup(json_text(params, "records"));
    method_isolate_from_runs(request);
    method_answer_by_task(services, request, call);
    return NULL;
}

static const Setting TOKEN_MEMBERS[] = {
    {"access_token", SETTING_TEXT, .required = true, .secret = true, .help = "The token for the API."},
    {"refresh_token", SETTING_TEXT, .secret = true, .help = "The token that gets the next one."},
    {"origin", SETTING_TEXT, .help = "What the token's reply had in `origin_field`."},
    {},
};

/* clang-format off */
const RpcMethod CONFIG_METHODS[] = {
    {"config.apply", "Validates and stores connections and collections, all or none. Returns `changes`.",
     PARAMS({"config", SETTING_OBJECT, .required = true, .help = "The content of `tidemark.yaml`, as JSON."},
            {"reload", SETTING_NAMES, .help = "Collections that may lose a checkpoint which the change makes wrong."},
            {"prune", SETTING_BOOLEAN, .help = "Remove what is stored and is not in `config`. Tables stay."},
            {"dry_run", SETTING_BOOLEAN, .help = "Store nothing."},
            PARAM_SECRETS),
     "{'config': {'collections': {'orders': {'source': 'local', 'query': 'SELECT 1 AS id', 'watermark': 'id'}}}}",
     apply_config},
    {"config.rekey", "Encrypts all stored settings under the first key in `TIDEMARK_SECRET_KEY`. Returns `entries`.",
     PARAMS(), "{}", rekey_config},
    {"connector.list", "Returns the `descriptions` of the connectors in workers' folders, and the `faults` of others.",
     PARAMS(), "{}", list_connectors},
    {"connection.check",
     "Has a worker try a connection, and stores no row. Returns `detail`, and for `watermark: log` what the source "
     "`lacks`.",
     PARAMS({"connection", SETTING_TEXT, .required = true, .help = "The connection's name."},
            {"collection", SETTING_TEXT, .help = "A collection in `config`, whose first request is to be tried."},
            PARAM_CONFIG),
     "{'connection': 'local'}", check_connection},
    {"connection.sign_in", "Stores the token that `tidemark connect` has got, and ends pauses for refused credentials.",
     PARAMS({"connection", SETTING_TEXT, .required = true, .help = "The connection's name."},
            {"grant", SETTING_TEXT, .required = true, .help = "The hash of the settings that the token is for."},
            {"token", SETTING_GROUP, .members = TOKEN_MEMBERS},
            {"lifetime_ms", SETTING_INTEGER, .required = true, .max = 36500 * DAY_MS,
             .help = "How long the access token is to be used."}),
     "{'connection': 'crm', 'grant': '9f86d081', 'token': {'access_token': 'example'}, 'lifetime_ms': 60000}",
     store_signed_in_token},
    {"collection.preview", "Reads a few rows, and returns what they would become in each of `tables`. Stores nothing.",
     PARAMS(PARAM_COLLECTION,
            {"limit", SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, .help = "How many rows to read."},
            {"records", SETTING_TEXT, .help = "Records to take in place of the source's, as the text of their JSON."},
            PARAM_CONFIG),
     "{'collection': 'orders', 'limit': 3}", preview_collection},
    {},
};
/* clang-format on */

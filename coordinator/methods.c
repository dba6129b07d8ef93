#include "coordinator/methods.h"

#include "common/clock.h"
#include "common/config.h"
#include "common/sql.h"
#include "coordinator/methods.sql.h"

enum { CHECK_WAIT_MS = 10 * 1000, CHECK_TIMEOUT_MS = 45 * 1000 };

/* Runs a query for one thing, and fails if there is no such thing. */
static json_t *get_one(Services *services, const char *sql, const DbArg *args, const char *kind, const json_t *name,
                       GError **error)
{
    json_t *found = store_get_json(services->store, sql, args, error);
    if (!json_is_null(found))
        return found;
    g_autofree char *quoted = json_format(name);
    error_set(error, ERROR_CONFIG, "there is no %s %s", kind, quoted);
    return NULL;
}

/* Takes over `value`, and passes on a NULL. */
static json_t *wrap(const char *key, json_t *value)
{
    return value ? json_pack("{so}", key, value) : NULL;
}

static json_t *connection_row(const Store *store, const char *name, const json_t *entry)
{
    const json_t *settings = json_get(entry, "settings");
    json_t *row = store_seal(store, "connection", name, entry);
    json_object_update_new(row, json_pack("{sO sO}", "type", json_get(settings, "type"), "concurrency",
                                          json_get(settings, "concurrency")));
    return row;
}

static json_t *collection_row(const Store *store, const char *name, const json_t *entry)
{
    const json_t *settings = json_get(entry, "settings"), *into = json_get(settings, "into");
    json_t *row = store_seal(store, "collection", name, entry);
    json_object_update_new(row, json_pack("{sO sO sO s[o]}", "identity", json_get(entry, "identity"), "source",
                                          json_get(settings, "source"), "target", json_get(settings, "target"),
                                          "target_tables",
                                          json_sprintf("%s.%s", json_text(into, "schema"), json_text(into, "table"))));
    if (json_get(settings, "stale_after"))
        json_object_set_new(row, "stale_after",
                            json_sprintf("%" G_GINT64_FORMAT " seconds", json_int(settings, "stale_after") / 1000));
    return row;
}

static json_t *config_apply(void *context, const json_t *params, RpcCall *call, GError **error)
{
    Services *services = context;
    json_auto_t *config =
        config_parse(json_get(params, "config"), services->connector_specs, json_get(params, "secrets"), error);
    if (!config)
        return NULL;
    json_auto_t *connections = json_array();
    json_auto_t *collections = json_array();
    json_auto_t *reload = json_incref(json_get(params, "reload")) ?: json_array();
    json_each_member (name, entry, json_get(config, "connections"))
        json_array_append_new(connections, connection_row(services->store, name, entry));
    json_each_member (name, entry, json_get(config, "collections"))
        json_array_append_new(collections, collection_row(services->store, name, entry));
    return wrap("changes",
                store_get_json(services->store, SQL_APPLY_CONFIG, DB_ARGS(connections, collections, reload), error));
}

typedef struct {
    Services *services;
    RpcCall *call;
    json_t *order;
    int64_t deadline_ms; /* for finding a worker */
} Check;

static void check_finish(Check *check, const json_t *result, const GError *error)
{
    fleet_recall(check->services->fleet, check);
    g_queue_remove(&check->services->checks, check);
    rpc_call_finish(check->call, result, error);
    json_decref(check->order);
    g_free(check);
}

static void check_reported(void *owner, const Report *report)
{
    if (report->result || report->error)
        check_finish(owner, report->result, report->error);
}

static json_t *connection_check(void *context, const json_t *params, RpcCall *call, GError **error)
{
    Services *services = context;
    json_t *name = json_get(params, "connection");
    json_auto_t *secrets = json_array();
    json_auto_t *source = NULL;
    if (json_get(params, "settings")) {
        source = config_parse_connection(json_get(params, "settings"), services->connector_specs,
                                         json_get(params, "secrets"), error);
        if (!source)
            return NULL;
        json_array_extend(secrets, json_get(source, "secrets"));
        json_object_set(source, "name", name);
        json_object_set(source, "type", json_get(json_get(source, "settings"), "type"));
    } else {
        source = get_one(services, "SELECT tidemark.connection_describe($1)", DB_ARGS(json_string_value(name)),
                         "connection", name, error);
        if (!source || !store_unseal(services->store, "connection", source, secrets, error))
            return NULL;
    }
    Check *check = g_new(Check, 1);
    *check = (Check){services, call, json_pack("{ss sO sO}", "kind", "check", "source", source, "secrets", secrets),
                     clock_now_ms() + CHECK_WAIT_MS};
    g_queue_push_tail(&services->checks, check);
    return NULL;
}

void methods_serve(Services *services)
{
    for (GList *link = services->checks.head, *next; link; link = next) {
        next = link->next;
        Check *check = link->data;
        if (fleet_count_tasks(services->fleet, check))
            continue;
        const char *connector = json_text(json_get(check->order, "source"), "type");
        Worker *worker = fleet_find_room(services->fleet, connector);
        if (worker) {
            fleet_assign(services->fleet, worker, check->order, CHECK_TIMEOUT_MS, check_reported, check);
        } else if (clock_now_ms() > check->deadline_ms) {
            g_autoptr(GError) error = NULL;
            error_set(&error, ERROR_TRANSIENT, "no worker with the %s connector has a free slot", connector);
            check_finish(check, NULL, error);
        }
    }
}

void methods_close(Services *services)
{
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_TRANSIENT, "the coordinator is stopping");
    while (services->checks.head)
        check_finish(services->checks.head->data, NULL, error);
}

static json_t *collection_list(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return wrap("collections", store_get_json(((Services *)context)->store, SQL_LIST_COLLECTIONS, NULL, error));
}

static json_t *run_start(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return wrap("run", roster_start(((Services *)context)->roster, json_text(params, "collection"),
                                    json_flag(params, "full"), json_flag(params, "allow_shrink"), error));
}

static json_t *run_retry(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return wrap("run", roster_retry(((Services *)context)->roster, json_int(params, "run"),
                                    json_flag(params, "allow_shrink"), error));
}

static json_t *run_request_cancel(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return wrap("run", roster_cancel(((Services *)context)->roster, json_int(params, "run"), error));
}

static json_t *run_get(void *context, const json_t *params, RpcCall *call, GError **error)
{
    Services *services = context;
    int64_t id = json_int(params, "run");
    json_t *description = get_one(services, SQL_GET_RUN, DB_ARGS(id), "run", json_get(params, "run"), error);
    const Run *run = roster_find(services->roster, id);
    if (description && run)
        run_add_progress(run, description);
    return description;
}

static json_t *run_list(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return wrap("runs", store_get_json(((Services *)context)->store, SQL_LIST_RUNS,
                                       DB_ARGS(json_get(params, "collection"), json_int(params, "limit")), error));
}

static json_t *checkpoint_get(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return get_one(context, SQL_GET_CHECKPOINT, DB_ARGS(json_text(params, "collection")), "collection",
                   json_get(params, "collection"), error);
}

static json_t *checkpoint_history(void *context, const json_t *params, RpcCall *call, GError **error)
{
    return wrap("checkpoints", get_one(context, SQL_LIST_CHECKPOINTS,
                                       DB_ARGS(json_text(params, "collection"), json_int(params, "limit")),
                                       "collection", json_get(params, "collection"), error));
}

static bool holds_real(const json_t *value)
{
    json_each (item, value)
        if (holds_real(item))
            return true;
    json_each_member (key, member, value)
        if (holds_real(member))
            return true;
    return json_is_real(value);
}

/* A misspelt field would otherwise mean "no position", and reload the collection without a word. */
static bool check_positions(const json_t *positions, const json_t *fields, GError **error)
{
    if (!json_object_size(positions))
        return fail(error, ERROR_CONFIG, "the value must give each watermark field a position, as FIELD=VALUE");
    json_each_member (field, position, positions) {
        g_autofree char *hint = settings_suggest(field, fields);
        if (!json_has_text(fields, field))
            return fail(error, ERROR_CONFIG, "\"%s\" is not a watermark field of this collection. %s", field, hint);
    }
    return true;
}

/* For a watermark collection, the value may also be just {FIELD: VALUE}, or {"watermark": VALUE}. */
static json_t *complete_checkpoint(Services *services, const json_t *params, GError **error)
{
    json_auto_t *value = json_deep_copy(json_get(params, "value"));
    if (holds_real(value)) {
        error_set(error, ERROR_CONFIG, "a decimal in a checkpoint must be a string, so that it stays exact");
        return NULL;
    }
    json_auto_t *secrets = json_array();
    json_auto_t *collection = get_one(services, SQL_GET_COLLECTION, DB_ARGS(json_text(params, "collection")),
                                      "collection", json_get(params, "collection"), error);
    if (!collection || !store_unseal(services->store, "collection", collection, secrets, error))
        return NULL;
    const json_t *fields = json_get(json_get(collection, "settings"), "watermark");
    json_t *given = json_get(value, "watermark");
    if (!given && !json_array_size(fields))
        return g_steal_pointer(&value);

    if (!given)
        value = json_pack("{so}", "watermark", value);
    else if (!json_is_object(given) && json_array_size(fields) == 1)
        json_object_set_new(value, "watermark", json_pack("{sO}", json_string_value(json_array_get(fields, 0)), given));
    return check_positions(json_get(value, "watermark"), fields, error) ? g_steal_pointer(&value) : NULL;
}

static json_t *checkpoint_move(void *context, const json_t *params, RpcCall *call, GError **error)
{
    Services *services = context;
    json_auto_t *value = json_get(params, "value") ? complete_checkpoint(services, params, error) : NULL;
    if ((json_get(params, "value") && !value) || !store_exec(services->store, "SELECT tidemark.checkpoint_set($1, $2)",
                                                             DB_ARGS(json_text(params, "collection"), value), error))
        return NULL;
    return checkpoint_get(context, params, call, error);
}

/* clang-format off */
#define PARAMS(...) ((const Setting[]){__VA_ARGS__ __VA_OPT__(,) {}})
#define COLLECTION {"collection", SETTING_TEXT, .required = true, .help = "The collection's name."}
#define RUN {"run", SETTING_INTEGER, .required = true, .help = "The run's id."}
#define LIMIT {"limit", SETTING_INTEGER, .fallback = "20", .min = 1, .max = 10000, .help = "How many, newest first."}
#define ALLOW_SHRINK {"allow_shrink", SETTING_BOOLEAN, .help = "Lift the shrink guard for this run."}
#define SECRETS {"secrets", SETTING_NAMES, .help = "Further values in the settings to keep out of logs and errors."}

const RpcMethod METHODS[] = {
    {"config.apply", "Validates and stores connections and collections. Returns `changes`.",
     PARAMS({"config", SETTING_OBJECT, .required = true, .help = "The content of `tidemark.yaml`, as JSON."},
            {"reload", SETTING_NAMES, .help = "Collections that may lose a checkpoint which the change makes wrong."},
            SECRETS),
     config_apply},
    {"connection.check", "Has a worker try a connection, and stores nothing. Returns `detail`.",
     PARAMS({"connection", SETTING_TEXT, .required = true, .help = "The connection's name."},
            {"settings", SETTING_OBJECT, .help = "Settings to try in place of the stored ones."},
            SECRETS),
     connection_check},
    {"collection.list", "Returns `collections`, the rows of `tidemark.status`.", PARAMS(), collection_list},
    {"run.start", "Takes the collection's lease and queues a run. Returns its id, `run`.",
     PARAMS(COLLECTION, {"full", SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."}, ALLOW_SHRINK),
     run_start},
    {"run.get", "Returns a run's `state`, `error`, row counts and progress.", PARAMS(RUN), run_get},
    {"run.list", "Returns `runs`, each as from `run.get`.",
     PARAMS({"collection", SETTING_NAMES, .help = "Only the runs of these collections."}, LIMIT), run_list},
    {"run.retry", "Queues a failed or cancelled run again, keeping its finished batches.",
     PARAMS(RUN, ALLOW_SHRINK), run_retry},
    {"run.cancel", "Asks a run to stop. One that has already published succeeds.", PARAMS(RUN), run_request_cancel},
    {"checkpoint.get", "Returns the checkpoint: `value`, `run_id` and `committed_at`.",
     PARAMS(COLLECTION), checkpoint_get},
    {"checkpoint.history", "Returns `checkpoints`, the current one and those before it.",
     PARAMS(COLLECTION, LIMIT), checkpoint_history},
    {"checkpoint.set", "Moves the checkpoint. Refused while the lease is held.",
     PARAMS(COLLECTION, {"value", SETTING_OBJECT, .required = true, .help = "As `{\"watermark\": {FIELD: VALUE}}`."}),
     checkpoint_move},
    {"checkpoint.reset", "Removes the checkpoint, so that the next run reads everything.",
     PARAMS(COLLECTION), checkpoint_move},
    {},
};
/* clang-format on */

#include "coordinator/methods/methods.h"

#include "common/config/config.h"
#include "common/config/description.h"
#include "common/protocol/file_request.h"

enum { TASK_TIMEOUT_MS = 25 * 1000 };

const RpcMethod *const METHODS[] = {
    CONFIG_METHODS,           RUN_METHODS,  DETAIL_METHODS, SCHEDULE_METHODS, CHECKPOINT_METHODS,
    REPLICATION_SLOT_METHODS, LIVE_METHODS, NULL,
};

json_t *method_get_one(Services *services, const char *sql, const DbArg *args, const json_t *params, const char *noun,
                       GError **error)
{
    json_auto_t *found = store_get_json(services->store, sql, args, error);
    if (!found)
        return NULL;

    if (json_is_null(found)) {
        g_autofree char *name = json_format(json_get(params, noun));
        error_set(error, ERROR_CONFIG, "there is no %s %s", noun, name);
        return NULL;
    }
    return g_steal_pointer(&found);
}

Collection *method_open_collection(Services *services, const json_t *params, GError **error)
{
    json_auto_t *sealed = method_get_one(services, "SELECT tidemark.collection_describe($1)",
                                         DB_ARGS(json_text(params, "collection")), params, "collection", error);
    if (!sealed)
        return NULL;
    return store_open_collection(services->store, sealed, error);
}

json_t *method_wrap(const char *key, json_t *value)
{
    if (!value)
        return NULL;
    return json_pack("{so}", key, value);
}

json_t *method_parse_config(const Services *services, const json_t *params, const json_t *first_names, GError **error)
{
    /* A command that has started its own workers knows their connectors before they have joined, and sends
     * them along. */
    json_auto_t *catalog = known_workers_describe_connectors(fleet_workers(services->fleet));
    json_t *descriptions = json_get(catalog, "descriptions");
    json_each (description, json_get(params, "connectors"))
        json_array_append(descriptions, description);

    g_autoptr(GPtrArray) specs = description_gather(services->connector_specs, descriptions);
    ConfigContext context = {.specs = specs, .secrets = json_get(params, "secrets"), .first_names = first_names};
    return config_parse(json_get(params, "config"), &context, error);
}

/* Returns the name of the connection that a task is about: the parameter `connection`, or else the source of the
 * parameter `collection`. `config` is from config_parse(). */
static const char *find_connection_name(const json_t *config, const json_t *params)
{
    if (json_text(params, "connection"))
        return json_text(params, "connection");

    /* For a collection that `config` lacks, any connection will do, since task_request_from_config() then reports that
     * lack. */
    const json_t *entry = json_get(json_get(config, "collections"), json_text(params, "collection"));
    if (!entry)
        return "local";
    return json_text(json_get(entry, "settings"), "source");
}

/* Returns a request whose settings are those of the file in the parameter `config`. */
static TaskRequest *make_request_from_config(Services *services, const json_t *params, TaskKind kind, GError **error)
{
    json_auto_t *config = method_parse_config(services, params, NULL, error);
    if (!config)
        return NULL;

    const char *connection = find_connection_name(config, params);
    return task_request_from_config(config, kind, connection, json_text(params, "collection"), error);
}

/* Returns the context for a task about the stored collection that the parameter `collection` names. */
static RunContext *open_stored_context(Services *services, const json_t *params, GError **error)
{
    json_auto_t *sealed = method_get_one(services, "SELECT tidemark.collection_brief($1)",
                                         DB_ARGS(json_text(params, "collection")), params, "collection", error);
    if (!sealed)
        return NULL;
    return store_open_run_context(services->store, sealed, error);
}

TaskRequest *method_make_request(Services *services, const json_t *params, TaskKind kind, GError **error)
{
    if (json_get(params, "config"))
        return make_request_from_config(services, params, kind, error);

    RunContext *context = open_stored_context(services, params, error);
    if (!context)
        return NULL;
    return task_request_new(kind, context);
}

void method_isolate_from_runs(TaskRequest *request)
{
    g_clear_pointer(&request->run->installation, g_free);
}

/* The OneOffHandler of a task that an RPC call is waiting for. */
static void finish_call(void *context, const TaskRequest *request, const TaskResult *result, const GError *error)
{
    RpcCall *call = context;
    rpc_call_finish(call, result ? result->json : NULL, error);
}

void method_answer_by_task(Services *services, TaskRequest *request, RpcCall *call)
{
    one_off_tasks_add(services->one_off_tasks, request, TASK_TIMEOUT_MS, finish_call, call);
}

#include "common/protocol/file_request.h"

/* Returns the connection of that name, and adds its secrets to the run's. The file has no entry for `local`. */
static Connection *take_connection(const json_t *config, const char *name, RunContext *run)
{
    const json_t *entry = json_get(json_get(config, "connections"), name);
    json_array_extend(run->secrets, json_get(entry, "secrets"));

    Connection *connection = connection_new();
    connection->name = g_strdup(name);
    connection->settings = json_incref(json_get(entry, "settings"));
    connection->type = g_strdup(json_text(connection->settings, "type") ?: "postgres");
    return connection;
}

static bool take_collection(const json_t *config, const char *name, RunContext *run, GError **error)
{
    const json_t *entry = json_get(json_get(config, "collections"), name);
    json_array_extend(run->secrets, json_get(entry, "secrets"));

    json_auto_t *described = json_pack("{ss sO sO}", "name", name, "first_name", json_get(entry, "first_name"),
                                       "settings", json_get(entry, "settings"));
    run->collection = collection_from_json(described, error);
    return run->collection != NULL;
}

static bool check_names(const json_t *config, const char *connection, const char *collection, GError **error)
{
    bool has_connection = json_get(json_get(config, "connections"), connection) || strcmp(connection, "local") == 0;
    if (!collection && !has_connection)
        return fail(error, ERROR_CONFIG, "the settings have no connection \"%s\"", connection);
    if (!collection)
        return true;

    const json_t *settings = json_get(json_get(json_get(config, "collections"), collection), "settings");
    if (!has_connection || !json_text_is(settings, "source", connection))
        return fail(error, ERROR_CONFIG, "the settings have no connection \"%s\" with that collection", connection);
    return true;
}

TaskRequest *task_request_from_config(const json_t *config, TaskKind kind, const char *connection,
                                      const char *collection, GError **error)
{
    if (!check_names(config, connection, collection, error))
        return NULL;

    g_autoptr(TaskRequest) request = task_request_new(kind, run_context_new());
    RunContext *run = request->run;
    run->source = take_connection(config, connection, run);
    if (!collection)
        return g_steal_pointer(&request);
    if (!take_collection(config, collection, run, error))
        return NULL;

    /* A task that has no target needs no database, and a command can then run it by itself. */
    bool needs_target = kind == TASK_PREVIEW || kind == TASK_QUERY || run->collection->parent;
    if (needs_target)
        run->target = take_connection(config, json_text(run->collection->settings, "target"), run);
    return g_steal_pointer(&request);
}

/* tidemark check. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "common/base/process.h"
#include "worker/connectors/registry.h"
#include "worker/task/task.h"

json_t *run_task_here(const Invocation *invocation, const json_t *order, GError **error)
{
    invocation_enter_premises(invocation);
    g_autoptr(Task) task = task_new(order, NULL, (TaskHost){0});
    process_release_stop_signals(); /* there is nothing to tidy up, so Ctrl-C may simply end us */
    json_t *result = task_run(task, error);
    close(process_catch_stop_signals());
    return result;
}

/* With no cluster up, this process is as good as a worker, unless the check needs a database. */
static bool can_check_here(const json_t *order)
{
    const json_t *source = json_get(order, "source");
    const Connector *connector = connector_find(json_text(source, "type"));
    return json_get(source, "settings") && !json_get(order, "target") &&
           !(connector && connector->spec.needs_coordinator &&
             connector->spec.needs_coordinator(json_get(source, "settings")));
}

/* `config` is NULL for a connection that is only stored. */
static json_t *try(Invocation *invocation, const json_t *config, const char *connection, const char *collection,
                   GError **error)
{
    json_auto_t *order = config ? config_order(config, "check", connection, collection, error) : NULL;
    if (config && !order)
        return NULL;
    if (order && !invocation->cluster && can_check_here(order))
        return run_task_here(invocation, order, error);
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.may_create_database = order != NULL, .workers = 1}, error))
        return NULL;
    json_t *params = json_pack("{ss ss*}", "connection", connection, "collection", collection);
    return invocation_call(invocation, "connection.check",
                           document_attach(config ? invocation->document : NULL, params), error);
}

static void check_one(Invocation *invocation, const json_t *config, const char *connection, const char *collection,
                      json_t *results)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *result = try(invocation, config, connection, collection, &error);
    if (!result) {
        error_nest_setting(&error, collection ?: connection);
        error_nest_setting(&error, collection ? "collections" : "connections");
        invocation_report(invocation, collection ?: connection, error);
        return;
    }
    json_object_update_new(result, json_pack("{ss ss*}", "connection", connection, "collection", collection));
    json_array_append(results, result);
    if (json_flag(invocation->options, "json"))
        return;
    g_autoptr(GString) detail = g_string_new(json_text(result, "detail"));
    g_strdelimit(detail->str, "\r\033", ' ');
    g_string_replace(detail, "\n", "\n  ", 0);
    printf("%s: ok%s%s\n", collection ?: connection, collection ? "\n  " : ": ", detail->str);
}

static bool check(Invocation *invocation, GError **error)
{
    const char *name = json_string_value(json_array_get(invocation->args, 0));
    bool has_file = g_file_test(json_text(invocation->options, "file"), G_FILE_TEST_EXISTS);
    json_auto_t *config = has_file ? invocation_load_file(invocation, NULL, error) : NULL;
    invocation->cluster = *error ? NULL : cluster_find(invocation->home, error);
    if (*error)
        return false;
    const json_t *collections = json_get(config, "collections");
    bool is_connection = json_get(json_get(config, "connections"), name) != NULL;
    bool is_collection = !is_connection && json_get(collections, name);
    if (has_file && !is_connection && !is_collection && !invocation->cluster && strcmp(name, "local") != 0 &&
        !database_exists(invocation->home))
        return fail(error, ERROR_CONFIG, "%s has no connection \"%s\"", invocation->document->path, name);

    json_auto_t *results = json_array();
    if (!is_collection)
        check_one(invocation, is_connection ? config : NULL, name, NULL, results);
    json_each_member (collection, entry, json_array_size(results) || is_collection ? collections : NULL) {
        const char *source = json_text(json_get(entry, "settings"), "source");
        const Connector *connector =
            connector_find(json_text(json_get(json_get(json_get(config, "connections"), source), "settings"), "type"));
        if (is_collection ? strcmp(collection, name) == 0 : strcmp(source, name) == 0 && connector && connector->probe)
            check_one(invocation, config, source, collection, results);
    }
    if (json_flag(invocation->options, "json"))
        print_json(results);
    return true;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .usage = "CONNECTION|COLLECTION",
    .help = "Tests a connection, and shows the first request of each of its collections in the file. Stores no row.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = check,
};

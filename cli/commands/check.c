/* tidemark check. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "common/base/process.h"
#include "common/config/set_overrides.h"
#include "common/protocol/file_request.h"
#include "worker/connectors/registry.h"
#include "worker/task/task.h"

json_t *run_task_here(const Invocation *invocation, TaskRequest *request, GError **error)
{
    invocation_allow_local_paths(invocation);
    g_autoptr(Task) task = task_new(request, NULL, (TaskHost){0});

    /* The task leaves nothing to tidy up, so Ctrl-C may simply end the process while it runs. */
    process_release_stop_signals();
    json_t *result = task_run(task, error);
    close(process_catch_stop_signals());
    return result;
}

/* Whether this process is as good as a worker for a check. It is not if the check needs a database or a coordinator. */
static bool can_check_here(const RunContext *run)
{
    if (connection_is_local(run->source) || run->target)
        return false;

    /* The names of a replication slot and its publication come from the database. */
    if (run->collection && set_overrides_may_follow_log(run->collection->settings))
        return false;

    const Connector *connector = connector_find(run->source->type);
    if (connector && connector->spec.needs_coordinator)
        return !connector->spec.needs_coordinator(run->source->settings);
    return true;
}

/* Checks a connection or, unless that is NULL, one of its collections. Returns {detail}. `config` is the parsed file,
 * or NULL for a connection that is only stored. */
static json_t *run_check(Invocation *invocation, const json_t *config, const char *connection, const char *collection,
                         GError **error)
{
    if (config) {
        g_autoptr(TaskRequest) request = task_request_from_config(config, TASK_CHECK, connection, collection, error);
        if (!request)
            return NULL;
        if (!invocation->cluster && can_check_here(request->run))
            return run_task_here(invocation, request, error);
    }

    ClusterNeeds needs = {.may_create_database = config != NULL, .workers = 1};
    if (!invocation_open_cluster(invocation, needs, error))
        return NULL;

    json_t *params = json_pack("{ss ss*}", "connection", connection, "collection", collection);
    if (config)
        params = document_attach(invocation->document, params);
    return invocation_call(invocation, "connection.check", params, error);
}

/* Returns `text` for printing after an indent of two places. The caller frees it. */
static char *indent(const char *text)
{
    /* The text quotes the source, which must not be able to move the terminal's cursor. */
    GString *indented = g_string_new(text);
    g_strdelimit(indented->str, "\r\033", ' ');
    g_string_replace(indented, "\n", "\n  ", 0);
    return g_string_free(indented, false);
}

static void print_result(const char *name, bool is_collection, const json_t *result)
{
    g_autofree char *detail = indent(json_text(result, "detail"));
    if (!is_collection) {
        printf("%s: ok: %s\n", name, detail);
        return;
    }

    const json_t *lacks = json_get(result, "lacks");
    printf("%s: %s\n  %s\n", name, json_array_size(lacks) > 0 ? "not ready" : "ok", detail);
    json_each (lack, lacks) {
        g_autofree char *text = indent(json_string_value(lack));
        printf("  To do: %s\n", text);
    }
}

/* Runs one check, and reports it. Its result is added to `results`. A failure does not stop the command. */
static void check_one(Invocation *invocation, const json_t *config, const char *connection, const char *collection,
                      json_t *results)
{
    const char *name = collection ?: connection;
    g_autoptr(GError) error = NULL;
    json_auto_t *result = run_check(invocation, config, connection, collection, &error);
    if (!result) {
        error_nest_setting(&error, name);
        error_nest_setting(&error, collection ? "collections" : "connections");
        invocation_report(invocation, name, error);
        return;
    }

    json_object_update_new(result, json_pack("{ss ss*}", "connection", connection, "collection", collection));
    json_array_append(results, result);
    if (!json_flag(invocation->options, "json"))
        print_result(name, collection != NULL, result);

    if (json_array_size(json_get(result, "lacks")) > 0) {
        error_set(&error, ERROR_PERMANENT, "the source is not ready for watermark: log");
        invocation_report(invocation, name, error);
    }
}

static const char *find_source(const json_t *config, const char *collection)
{
    const json_t *entry = json_get(json_get(config, "collections"), collection);
    return json_text(json_get(entry, "settings"), "source");
}

/* Checks a connection, and then its table sets and the collections that follow its log. If its connector can show a
 * first request, checks all its collections. */
static void check_connection(Invocation *invocation, const json_t *config, const char *name, json_t *results)
{
    const json_t *entry = json_get(json_get(config, "connections"), name);
    check_one(invocation, entry ? config : NULL, name, NULL, results);

    /* A connector that is not built in is an installed one, and each of those has a probe. */
    const Connector *connector = connector_find(json_text(json_get(entry, "settings"), "type"));
    bool has_probe = !connector || connector->inspect->probe;
    if (!json_array_size(results))
        return;
    json_each_member (collection, described, json_get(config, "collections")) {
        const json_t *settings = json_get(described, "settings");
        bool has_own_check = has_probe || json_get(settings, "tables") || settings_ask_for_log(settings);
        if (has_own_check && strcmp(find_source(config, collection), name) == 0)
            check_one(invocation, config, name, collection, results);
    }
}

static bool check(Invocation *invocation, GError **error)
{
    const char *name = json_string_value(json_array_get(invocation->args, 0));
    json_auto_t *config = NULL;
    if (g_file_test(json_text(invocation->options, "file"), G_FILE_TEST_EXISTS)) {
        config = invocation_load_file(invocation, NULL, error);
        if (!config)
            return false;
    }
    invocation->cluster = cluster_find(invocation->home, error);
    if (*error)
        return false;

    /* A name that the file lacks may still be that of a stored connection, if there is anywhere for it to be stored. */
    bool is_connection = json_get(json_get(config, "connections"), name) != NULL;
    bool is_collection = !is_connection && find_source(config, name);
    bool may_be_stored = invocation->cluster || strcmp(name, "local") == 0 || database_exists(invocation->home);
    if (config && !is_connection && !is_collection && !may_be_stored)
        return fail(error, ERROR_CONFIG, "%s has no connection \"%s\"", invocation->document->path, name);

    json_auto_t *results = json_array();
    if (is_collection)
        check_one(invocation, config, find_source(config, name), name, results);
    else
        check_connection(invocation, config, name, results);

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

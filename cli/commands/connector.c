/* tidemark connector. */
#include "cli/commands/commands.h"
#include "cli/scaffold.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/process.h"
#include "common/config/description.h"
#include "common/protocol/file_request.h"
#include "worker/connectors/external/catalog.h"
#include "worker/connectors/external/conformance.h"
#include "worker/connectors/external/plugin.h"
#include "worker/connectors/registry.h"
#include "worker/host/allowed_paths.h"
#include "worker/task/task.h"

#include <stdio.h>
#include <string.h>

/* clang-format off */
static const PrintColumn LIST_COLUMNS[] = {{"NAME", "name"}, {"VERSION", "version"}, {"CAPABILITIES", "summary"}, {}};
static const PrintColumn CHECK_COLUMNS[] = {
    {"COLLECTION", "collection"}, {"CHECK", "check"}, {"OUTCOME", "outcome"}, {"", "detail"}, {}};
/* clang-format on */

/* Returns the descriptions of the connectors that are built in, in the connector folder, or on the workers that are up.
 * Tells the user about those that are installed but cannot be used. */
static json_t *gather_descriptions(const Invocation *invocation, GError **error)
{
    json_auto_t *remote = invocation_ask_for_connectors(invocation, error);
    if (*error)
        return NULL;

    json_auto_t *catalog = catalog_describe_all();
    json_array_extend(json_get(catalog, "descriptions"), json_get(remote, "descriptions"));
    json_object_update(json_get(catalog, "faults"), json_get(remote, "faults"));
    json_each_member (name, fault, json_get(catalog, "faults"))
        fprintf(stderr, "%s cannot be used: %s\n", name, json_string_value(fault));

    g_autoptr(GPtrArray) specs = description_gather(connector_specs(), json_get(catalog, "descriptions"));
    json_t *descriptions = json_array();
    list_each (const ConnectorSpec, spec, specs)
        json_array_append_new(descriptions, description_of(spec));
    return descriptions;
}

static bool list_connectors(Invocation *invocation, const char *unused_name, GError **error)
{
    json_auto_t *descriptions = gather_descriptions(invocation, error);
    if (!descriptions)
        return false;

    if (!json_flag(invocation->options, "json")) {
        json_each (description, descriptions) {
            g_autofree char *summary = json_join(json_get(description, "capabilities"), " ");
            json_object_set_new(description, "summary", json_string(summary));
        }
    }
    invocation_print(invocation, LIST_COLUMNS, descriptions);
    return true;
}

/* Prints a table of the settings in one section of a description, if it has any. It rewrites their entries for that. */
static void print_settings(const json_t *description, const char *section)
{
    const json_t *settings = json_get(description, section);
    if (!json_array_size(settings))
        return;

    json_each (setting, settings) {
        if (json_flag(setting, "required"))
            json_object_set_new(setting, "default", json_string("required"));
        if (json_flag(setting, "secret"))
            json_object_set_new(setting, "type", json_sprintf("secret %s", json_text(setting, "type")));
    }

    g_autofree char *heading = g_ascii_strup(section, -1);
    const PrintColumn columns[] = {
        {heading, "name"},      {"TYPE", "type"},
        {"DEFAULT", "default"}, {"IMPORTANCE", "importance"},
        {"MEANING", "help"},    {},
    };
    putchar('\n');
    print_table(columns, settings);
}

static void print_description(const json_t *description)
{
    g_autofree char *capabilities = json_join(json_get(description, "capabilities"), " ");
    printf("%s %s: %s\nCapabilities: %s\n", json_text(description, "name"), json_text(description, "version"),
           json_text(description, "help"), capabilities);

    print_settings(description, "connection");
    print_settings(description, "collection");
    print_settings(description, "target");
}

static bool describe_connector(Invocation *invocation, const char *name, GError **error)
{
    json_auto_t *descriptions = gather_descriptions(invocation, error);
    if (!descriptions)
        return false;

    json_auto_t *known = json_array();
    json_each (description, descriptions) {
        json_array_append(known, json_get(description, "name"));
        if (!json_text_is(description, "name", name))
            continue;

        if (json_flag(invocation->options, "json"))
            print_json(description);
        else
            print_description(description);
        return true;
    }

    g_autofree char *hint = suggest_known_name(name, known);
    return fail(error, ERROR_CONFIG, "there is no connector \"%s\". %s", name, hint);
}

/* Writes a file that uses a new connector. If there is a file already, shows what to add to it. */
static void offer_sample_file(const char *path, const char *name)
{
    g_autofree char *sample = g_strdup_printf(
        "connections:\n  %s: {type: %s}\ncollections:\n  %s_items: {source: %s, key: [id]}\n", name, name, name, name);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && g_file_set_contents(path, sample, -1, NULL))
        fprintf(stderr, "Wrote %s\n", path);
    else
        fprintf(stderr, "Add to %s:\n%s", path, sample);
}

static bool create_connector(Invocation *invocation, const char *name, GError **error)
{
    bool is_well_formed = g_regex_match_simple("^[a-z][a-z0-9_-]{0,39}\\z", name, 0, 0);
    if (!is_well_formed || strcmp(name, "local") == 0 || connector_find(name) || catalog_has(name))
        return fail(error, ERROR_CONFIG, "a connector needs a name of its own, from small letters, digits, _ and -");

    const char *language = json_text(invocation->options, "lang");
    g_autofree char *folder = allowed_connector_folder();
    if (!scaffold_write(folder, name, language, error))
        return false;

    offer_sample_file(json_text(invocation->options, "file"), name);
    if (strcmp(language, "c") == 0)
        fprintf(stderr, "Build it with: make -C %s\n", folder);
    fprintf(stderr, "Then: tidemark connector test %s && tidemark sync\n", name);
    return true;
}

/* Runs the shell command of --change, which is the context, when the conformance suite wants the source changed. */
static bool run_change(void *context, GError **error)
{
    char *arguments[] = {"/bin/sh", "-c", context, NULL};
    int status = 0;
    bool has_run =
        g_spawn_sync(NULL, arguments, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, NULL, &status, NULL);
    if (!has_run || status != 0)
        return fail(error, ERROR_CONFIG, "the command of --change failed");
    return true;
}

/* Runs the conformance suite on the request's connection and collection, and adds the outcome of each check. */
static bool run_suite(const Invocation *invocation, TaskRequest *request, json_t *results, GError **error)
{
    g_autoptr(Task) task = task_new(request, environment_value("TIDEMARK_DATABASE_URL"), (TaskHost){0});
    ConnectorContext *source = task_find_source(task, error);
    if (!source)
        return false;
    if (!source->connection)
        return fail(error, ERROR_CONFIG, "to test the connection local, set TIDEMARK_DATABASE_URL");

    const ConnectorSpec *spec = &source->connector->spec;
    if (spec->needs_coordinator && spec->needs_coordinator(source->connection))
        return fail(error, ERROR_CONFIG,
                    "%s has a refresh token, which a test might use up. Try it with tidemark check", source->name);

    const char *change = json_text(invocation->options, "change");
    json_auto_t *outcomes = conformance_run(source, change ? run_change : NULL, (void *)change);
    json_each (outcome, outcomes) {
        if (source->collection)
            json_object_set_new(outcome, "collection", json_string(source->collection->name));
        json_array_append(results, outcome);
    }
    return true;
}

/* Returns a TaskRequest for each thing to test. `name` is that of a connector, or of one collection. */
static GPtrArray *list_requests(const json_t *config, const char *name)
{
    GPtrArray *requests = g_ptr_array_new_with_free_func((GDestroyNotify)task_request_free);
    json_each_member (collection, entry, json_get(config, "collections")) {
        const char *connection = json_text(json_get(entry, "settings"), "source");
        g_autoptr(TaskRequest) request = task_request_from_config(config, TASK_CHECK, connection, collection, NULL);
        if (!request || request->run->collection->table_globs)
            continue;
        if (strcmp(request->run->source->type, name) == 0 || strcmp(collection, name) == 0)
            g_ptr_array_add(requests, g_steal_pointer(&request));
    }

    /* A connector that cannot be read has no collection, and is tried by its connections. */
    const Connector *connector = catalog_find(name, NULL);
    if (!connector || connector_has_capability(&connector->spec, CAN_READ))
        return requests;
    json_each_member (connection, entry, json_get(config, "connections"))
        if (json_text_is(json_get(entry, "settings"), "type", name))
            g_ptr_array_add(requests, task_request_from_config(config, TASK_CHECK, connection, NULL, NULL));
    return requests;
}

static bool test_connector(Invocation *invocation, const char *name, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, NULL, error);
    if (!config)
        return false;
    g_autoptr(GPtrArray) requests = list_requests(config, name);
    if (!requests->len)
        return fail(error, ERROR_CONFIG, "%s has no collection that reads a connection of type %s",
                    invocation->document->path, name);

    process_release_stop_signals();
    json_auto_t *results = json_array();
    list_each (TaskRequest, request, requests)
        if (!run_suite(invocation, request, results, error))
            return false;
    invocation_print(invocation, CHECK_COLUMNS, results);

    int failures = 0;
    json_each (result, results)
        failures += json_text_is(result, "outcome", "failed");
    if (failures)
        return fail(error, ERROR_PERMANENT, "%s failed %d of its checks", name, failures);
    return true;
}

static const struct {
    const char *verb;
    bool takes_name;
    bool (*run)(Invocation *invocation, const char *name, GError **error);
} VERBS[] = {
    {"list", false, list_connectors},
    {"describe", true, describe_connector},
    {"new", true, create_connector},
    {"test", true, test_connector},
};

static bool connector(Invocation *invocation, GError **error)
{
    const char *verb = json_string_value(json_array_get(invocation->args, 0));
    const char *name = json_string_value(json_array_get(invocation->args, 1));
    invocation_allow_local_paths(invocation);

    for (size_t i = 0; i < G_N_ELEMENTS(VERBS); i++)
        if (strcmp(VERBS[i].verb, verb) == 0 && VERBS[i].takes_name == (name != NULL))
            return VERBS[i].run(invocation, name, error);
    return fail(error, ERROR_CONFIG, "usage: tidemark connector %s", CONNECTOR_COMMAND.usage);
}

const Command CONNECTOR_COMMAND = {
    .name = "connector",
    .usage = "list|describe NAME|new NAME|test NAME",
    .help = "Shows connectors and their settings, writes a new one, or tests one on the file's collections.",
    .options = OPTIONS(
        OPTION_FILE,
        {"lang", SETTING_TEXT, .default_value = "python", .choices = SETTING_CHOICES("c", "python", "js"),
         .help = "For `new`, its language."},
        {"change", SETTING_TEXT, .help = "For `test`, a shell command that adds or changes rows at the source."},
        OPTION_JSON),
    .min_args = 1,
    .max_args = 2,
    .run = connector,
};

/* A hidden command, by which a worker runs a connector that is a C library in a process of its own. */
static bool be_plugin(Invocation *invocation, GError **error)
{
    process_release_stop_signals();
    return plugin_serve(json_string_value(json_array_get(invocation->args, 0)), error);
}

const Command PLUGIN_COMMAND = {.name = "plugin", .options = OPTIONS(), .min_args = 1, .max_args = 1, .run = be_plugin};

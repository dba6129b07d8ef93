/* tidemark connector. */
#include "cli/commands/commands.h"
#include "cli/scaffold.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/process.h"
#include "common/config/description.h"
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

/* Of those that are built in, in the folder, and on the workers that are up. */
static json_t *gather_descriptions(const Invocation *invocation, GError **error)
{
    json_auto_t *remote = invocation_ask_for_connectors(invocation, error);
    json_auto_t *catalog = *error ? NULL : catalog_describe();
    if (!catalog)
        return NULL;
    json_array_extend(json_get(catalog, "descriptions"), json_get(remote, "descriptions"));
    json_object_update(json_get(catalog, "faults"), json_get(remote, "faults"));
    json_each_member (name, fault, json_get(catalog, "faults"))
        fprintf(stderr, "%s cannot be used: %s\n", name, json_string_value(fault));
    g_autoptr(GPtrArray) specs = description_gather(connector_specs(), json_get(catalog, "descriptions"));
    json_t *descriptions = json_array();
    for (unsigned i = 0; i < specs->len; i++)
        json_array_append_new(descriptions, description_of(specs->pdata[i]));
    return descriptions;
}

static bool list(Invocation *invocation, const char *unused, GError **error)
{
    json_auto_t *descriptions = gather_descriptions(invocation, error);
    json_each (description, json_flag(invocation->options, "json") ? NULL : descriptions) {
        g_autofree char *summary = json_join(json_get(description, "capabilities"), " ");
        json_object_set_new(description, "summary", json_string(summary));
    }
    if (descriptions)
        invocation_print(invocation, LIST_COLUMNS, descriptions);
    return descriptions != NULL;
}

static void print_description(const json_t *description)
{
    g_autofree char *capabilities = json_join(json_get(description, "capabilities"), " ");
    printf("%s %s: %s\nCapabilities: %s\n", json_text(description, "name"), json_text(description, "version"),
           json_text(description, "help"), capabilities);
    for (const char *const *section = SETTING_CHOICES("connection", "collection", "target"); *section; section++) {
        g_autofree char *heading = g_ascii_strup(*section, -1);
        json_each (setting, json_get(description, *section)) {
            if (json_flag(setting, "required"))
                json_object_set_new(setting, "default", json_string("required"));
            if (json_flag(setting, "secret"))
                json_object_set_new(setting, "type", json_sprintf("secret %s", json_text(setting, "type")));
        }
        if (json_array_size(json_get(description, *section)) && putchar('\n'))
            print_table((PrintColumn[]){{heading, "name"},
                                        {"TYPE", "type"},
                                        {"DEFAULT", "default"},
                                        {"IMPORTANCE", "importance"},
                                        {"MEANING", "help"},
                                        {}},
                        json_get(description, *section));
    }
}

static bool describe(Invocation *invocation, const char *name, GError **error)
{
    json_auto_t *descriptions = gather_descriptions(invocation, error);
    json_auto_t *known = json_array();
    json_each (description, descriptions) {
        json_array_append(known, json_get(description, "name"));
        if (!json_text_is(description, "name", name))
            continue;
        (json_flag(invocation->options, "json") ? print_json : print_description)(description);
        return true;
    }
    g_autofree char *hint = settings_suggest(name, known);
    return descriptions && fail(error, ERROR_CONFIG, "there is no connector \"%s\". %s", name, hint);
}

static char *write_sample_file(const char *name)
{
    return g_strdup_printf("connections:\n  %s: {type: %s}\ncollections:\n  %s_items: {source: %s, key: [id]}\n", name,
                           name, name, name);
}

static bool create(Invocation *invocation, const char *name, GError **error)
{
    const char *language = json_text(invocation->options, "lang"), *file = json_text(invocation->options, "file");
    if (!g_regex_match_simple("^[a-z][a-z0-9_-]{0,39}\\z", name, 0, 0) || strcmp(name, "local") == 0 ||
        connector_find(name) || catalog_has(name))
        return fail(error, ERROR_CONFIG, "a connector needs a name of its own, from small letters, digits, _ and -");
    g_autofree char *folder = premises_connector_folder();
    g_autofree char *sample = write_sample_file(name);
    if (!scaffold_write(folder, name, language, error))
        return false;
    if (!g_file_test(file, G_FILE_TEST_EXISTS) && g_file_set_contents(file, sample, -1, NULL))
        fprintf(stderr, "Wrote %s\n", file);
    else
        fprintf(stderr, "Add to %s:\n%s", file, sample);
    if (strcmp(language, "c") == 0)
        fprintf(stderr, "Build it with: make -C %s\n", folder);
    fprintf(stderr, "Then: tidemark connector test %s && tidemark sync\n", name);
    return true;
}

static bool run_change(void *command, GError **error)
{
    int status = 0;
    return (g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", command, NULL}, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL,
                         NULL, NULL, &status, NULL) &&
            status == 0) ||
           fail(error, ERROR_CONFIG, "the command of --change failed");
}

static bool test_order(const Invocation *invocation, const json_t *order, json_t *results, GError **error)
{
    const char *change = json_text(invocation->options, "change");
    g_autoptr(Task) task = task_new(order, variable("TIDEMARK_DATABASE_URL"), (TaskHost){0});
    ConnectorContext *source = task_find_source(task, error);
    if (source && !source->connection)
        return fail(error, ERROR_CONFIG, "to test the connection local, set TIDEMARK_DATABASE_URL");
    if (source && source->connector->spec.needs_coordinator &&
        source->connector->spec.needs_coordinator(source->connection))
        return fail(error, ERROR_CONFIG,
                    "%s has a refresh token, which a test might use up. Try it with tidemark check", source->name);
    json_auto_t *own = source ? conformance_run(source, change ? run_change : NULL, (void *)change) : NULL;
    json_each (result, own)
        json_object_set(result, "collection", json_get(json_get(order, "collection"), "name"));
    return json_array_extend(results, own) == 0;
}

/* One that cannot be read has no collection, and is tried by its connections. */
static json_t *list_orders(const json_t *config, const char *name)
{
    json_t *orders = json_array();
    json_each_member (collection, entry, json_get(config, "collections")) {
        json_auto_t *order =
            config_order(config, "test", json_text(json_get(entry, "settings"), "source"), collection, NULL);
        if ((json_text_is(json_get(order, "source"), "type", name) || strcmp(collection, name) == 0) &&
            !json_get(json_get(entry, "settings"), "tables"))
            json_array_append(orders, order);
    }
    const Connector *connector = catalog_find(name, NULL);
    json_each_member (
        connection, entry,
        connector && !connector_has_capability(&connector->spec, CAN_READ) ? json_get(config, "connections") : NULL)
        if (json_text_is(json_get(entry, "settings"), "type", name))
            json_array_append_new(orders, config_order(config, "test", connection, NULL, NULL));
    return orders;
}

static bool test(Invocation *invocation, const char *name, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, NULL, error);
    json_auto_t *orders = config ? list_orders(config, name) : NULL;
    if (!json_array_size(orders))
        return config && fail(error, ERROR_CONFIG, "%s has no collection that reads a connection of type %s",
                              invocation->document->path, name);
    process_release_stop_signals();
    json_auto_t *results = json_array();
    json_each (order, orders)
        if (!test_order(invocation, order, results, error))
            return false;
    invocation_print(invocation, CHECK_COLUMNS, results);
    int failures = 0;
    json_each (result, results)
        failures += json_text_is(result, "outcome", "failed");
    return !failures || fail(error, ERROR_PERMANENT, "%s failed %d of its checks", name, failures);
}

static bool connector(Invocation *invocation, GError **error)
{
    static const struct {
        const char *verb;
        bool (*run)(Invocation *invocation, const char *name, GError **error);
    } VERBS[] = {{"list", list}, {"describe", describe}, {"new", create}, {"test", test}};
    const char *verb = json_string_value(json_array_get(invocation->args, 0)),
               *name = json_string_value(json_array_get(invocation->args, 1));
    invocation_enter_premises(invocation);
    for (size_t i = 0; i < G_N_ELEMENTS(VERBS); i++)
        if (strcmp(VERBS[i].verb, verb) == 0 && !name == (VERBS[i].run == list))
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

static bool be_plugin(Invocation *invocation, GError **error)
{
    process_release_stop_signals();
    return plugin_serve(json_string_value(json_array_get(invocation->args, 0)), error);
}

const Command PLUGIN_COMMAND = {.name = "plugin", .options = OPTIONS(), .min_args = 1, .max_args = 1, .run = be_plugin};

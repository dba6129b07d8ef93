/* The reference sections of docs/. */
#include "cli/commands/commands.h"
#include "cli/reference/reference.h"
#include "common/config/route_settings.h"
#include "common/config/write_settings.h"
#include "coordinator/background/metrics.h"
#include "coordinator/methods/methods.h"
#include "worker/connectors/registry.h"

static const char *const TYPE_NAMES[] = {
    [SETTING_TEXT] = "text",
    [SETTING_INTEGER] = "integer",
    [SETTING_BOOLEAN] = "boolean",
    [SETTING_DURATION] = "duration",
    [SETTING_NAMES] = "names",
    [SETTING_PAIRS] = "map",
    [SETTING_GROUP] = "text or map",
    [SETTING_OBJECT] = "object",
    [SETTING_LIST] = "list",
    [SETTING_WORDS] = "text or list",
    [SETTING_ANY] = "",
};

static void print_rows(const Setting *table, const char *prefix)
{
    for (const Setting *setting = table; setting->name; setting++) {
        g_autofree char *name = g_strconcat(prefix, setting->name, NULL);
        g_autofree char *choices = setting->choices ? g_strjoinv("`, `", (char **)setting->choices) : NULL;
        g_autofree char *type = choices ? g_strdup_printf("`%s`", choices) : g_strdup(TYPE_NAMES[setting->type]);
        if (setting->help)
            printf("| `%s`%s | %s | %s | %s |\n", name, setting->identity ? " †" : "", type,
                   setting->required ? "required" : setting->default_value ?: "", setting->help);
        g_autofree char *inner = g_strconcat(name, ".", NULL);
        if (setting->members)
            print_rows(setting->members, inner);
    }
}

static void print_settings(const char *heading, const Setting *table, const char *prefix)
{
    if (!table->name)
        return;
    printf("\n| %s | Type | Default | Meaning |\n|---|---|---|---|\n", heading);
    print_rows(table, prefix);
}

void markdown_print_settings(void)
{
    puts("\n### Every connection");
    print_settings("Setting", CONNECTION_SETTINGS, "");
    puts("\n### Every collection");
    print_settings("Setting", COLLECTION_SETTINGS, "");
    puts("\n### Every target that is no PostgreSQL");
    print_settings("Setting", WRITE_SETTINGS, "into.");
    puts("\n### Every shape");
    print_settings("Setting", SHAPE_SETTINGS, "");
    for (unsigned i = 0; i < connector_specs()->len; i++) {
        const ConnectorSpec *spec = connector_specs()->pdata[i];
        if (!spec->help)
            continue;
        printf("\n### `type: %s`\n\n%s\n", spec->name, spec->help);
        print_settings("Connection", spec->connection_settings, "");
        print_settings("Collection", spec->collection_settings, "");
        if (spec->target_settings)
            print_settings("Writing", spec->target_settings, "into.");
    }
}

void markdown_print_commands(void)
{
    for (const Command *const *entry = COMMANDS; *entry; entry++) {
        const Command *command = *entry;
        if (!command->help)
            continue;
        printf("\n### `%s%s%s`\n\n%s\n", command->name, command->usage ? " " : "", command->usage ?: "", command->help);
        bool has_file = option_is_file(command->options); /* which the page explains once */
        print_settings("Option", command->options + has_file, "--");
    }
}

static void print_method(const RpcMethod *method)
{
    printf("\n### `%s`\n\n%s\n", method->name, method->help);
    print_settings("Parameter", method->params, "");
    g_autofree char *params = g_strdelimit(g_strdup(method->example), "'", '"');
    printf("\n```sh\ncurl -H \"Authorization: Bearer $TIDEMARK_TOKEN\" http://127.0.0.1:7420/rpc \\\n"
           "    -d '{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"%s\", \"params\": %s}'\n```\n",
           method->name, params);
}

void markdown_print_rpc(void)
{
    for (const RpcMethod *const *table = METHODS; *table; table++)
        for (const RpcMethod *method = *table; method->name; method++)
            print_method(method);
}

void markdown_print_monitoring(void)
{
    puts("\n| Metric | Meaning |\n|---|---|");
    for (const Metric *metric = METRICS; metric->name; metric++)
        printf("| `tidemark_%s` | %s |\n", metric->name, metric->help);
}

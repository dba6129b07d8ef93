/* tidemark apply: stores the configuration file in the coordinator, and shows what that changed. */
#include "cli/commands/apply.h"

#include "cli/commands/commands.h"
#include "cli/replication_slots.h"
#include "cli/selection.h"

json_t *apply_file(Invocation *invocation, json_t *reload, GError **error)
{
    bool prunes = json_flag(invocation->options, "prune");
    bool is_dry_run = json_flag(invocation->options, "dry-run");

    json_t *params = json_pack("{sO sb sb}", "reload", reload, "prune", prunes, "dry_run", is_dry_run);
    document_attach(invocation->document, params);
    json_t *applied = invocation_call(invocation, "config.apply", params, error);

    json_each (change, json_get(applied, "changes"))
        if (json_get(change, "notice"))
            fprintf(stderr, "%s: %s\n", json_text(change, "name"), json_text(change, "notice"));
    return applied;
}

/* Prints a line for each entry of the file, such as "collection orders: changed key, watermark". */
static void print_changes(const json_t *changes)
{
    json_each (change, changes) {
        printf("%s %s: %s", json_text(change, "kind"), json_text(change, "name"), json_text(change, "change"));

        g_autofree char *changed_settings = json_join(json_get(change, "settings"), ", ");
        if (*changed_settings)
            printf(" %s", changed_settings);
        putchar('\n');
    }
}

/* Loads the file, or with --connection only that connection of it, and returns it as invocation_load_file() does. */
static json_t *load_part_to_apply(Invocation *invocation, GError **error)
{
    const char *connection = json_text(invocation->options, "connection");
    if (connection && json_flag(invocation->options, "prune")) {
        error_set(error, ERROR_CONFIG, "--prune needs the whole file, and cannot go with --connection");
        return NULL;
    }

    json_auto_t *config = invocation_load_file(invocation, connection, error);
    if (!config)
        return NULL;

    if (connection && !json_get(json_get(config, "connections"), connection)) {
        error_set(error, ERROR_CONFIG, "%s has no connection \"%s\"", invocation->document->path, connection);
        return NULL;
    }
    return g_steal_pointer(&config);
}

static bool execute_apply(Invocation *invocation, GError **error)
{
    json_auto_t *config = load_part_to_apply(invocation, error);
    if (!config)
        return false;
    json_auto_t *reload = selection_to_reload(invocation, config, error);
    if (!reload)
        return false;

    /* A worker is needed to drop the staging tables and the replication slot of any collection that is removed. */
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = 1}, error))
        return false;
    json_auto_t *applied = apply_file(invocation, reload, error);
    if (!applied)
        return false;

    const json_t *changes = json_get(applied, "changes");
    if (invocation_wants_json(invocation))
        print_json(changes);
    else
        print_changes(changes);

    if (json_flag(invocation->options, "dry-run")) {
        fputs("This was a dry run. Nothing was stored.\n", stderr);
        return true;
    }

    fflush(stdout);
    json_auto_t *slots = replication_slots_drop_abandoned(invocation, error);
    return slots != NULL;
}

static const Setting APPLY_OPTIONS[] = {
    OPTION_FILE,
    {.name = "dry-run", .type = SETTING_BOOLEAN, .help = "Show what would change, and store nothing."},
    {.name = "prune",
     .type = SETTING_BOOLEAN,
     .help = "Remove what is not in the file, with its checkpoint and history."},
    {.name = "connection", .type = SETTING_TEXT, .help = "Store only this connection. Only its variables need be set."},
    OPTION_RELOAD,
    OPTION_JSON,
    {},
};

const Command APPLY_COMMAND = {
    .name = "apply",
    .help = "Validates and stores the file, and shows what changed. Never drops a table.",
    .options = APPLY_OPTIONS,
    .run = execute_apply,
};

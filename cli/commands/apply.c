/* tidemark apply. */
#include "cli/commands/commands.h"
#include "common/config/config.h"

json_t *select_in_file(const json_t *config, const json_t *patterns, GError **error)
{
    json_auto_t *names = json_array();
    /* A backfill is run by its feed, at the right moment. */
    json_each_member (name, entry, json_get(config, "collections"))
        if (!json_get(json_get(entry, "settings"), "backfill_of") || json_has_text(patterns, name))
            json_array_append_new(names, json_string(name));
    return config_select(names, patterns, error);
}

json_t *select_reloads(const Invocation *invocation, const json_t *config, GError **error)
{
    const json_t *patterns = json_get(invocation->options, "reload");
    return patterns ? select_in_file(config, patterns, error) : json_array();
}

json_t *apply_file(Invocation *invocation, json_t *reload, GError **error)
{
    json_t *params = json_pack("{sO sb sb}", "reload", reload, "prune", json_flag(invocation->options, "prune"),
                               "dry_run", json_flag(invocation->options, "dry-run"));
    return invocation_call(invocation, "config.apply", document_attach(invocation->document, params), error);
}

static void print_changes(const json_t *changes)
{
    json_each (change, changes) {
        g_autofree char *settings = json_join(json_get(change, "settings"), ", ");
        printf("%s %s: %s%s%s\n", json_text(change, "kind"), json_text(change, "name"), json_text(change, "change"),
               *settings ? " " : "", settings);
    }
}

static bool apply(Invocation *invocation, GError **error)
{
    const json_t *options = invocation->options;
    const char *connection = json_text(options, "connection");
    if (connection && json_flag(options, "prune"))
        return fail(error, ERROR_CONFIG, "--prune needs the whole file, and cannot go with --connection");
    json_auto_t *config = invocation_load_file(invocation, connection, error);
    if (config && connection && !json_get(json_get(config, "connections"), connection))
        return fail(error, ERROR_CONFIG, "%s has no connection \"%s\"", invocation->document->path, connection);
    json_auto_t *reload = config ? select_reloads(invocation, config, error) : NULL;
    /* The worker is for dropping the staging of whatever is removed. */
    if (!reload || !invocation_open_cluster(invocation, (ClusterNeeds){.workers = 1}, error))
        return false;
    json_auto_t *applied = apply_file(invocation, reload, error);
    if (applied)
        (json_flag(options, "json") ? print_json : print_changes)(json_get(applied, "changes"));
    if (applied && json_flag(options, "dry-run"))
        fputs("This was a dry run. Nothing was stored.\n", stderr);
    return applied != NULL;
}

const Command APPLY_COMMAND = {
    .name = "apply",
    .help = "Validates and stores the file, and shows what changed. Never drops a table.",
    .options =
        OPTIONS(OPTION_FILE, {"dry-run", SETTING_BOOLEAN, .help = "Show what would change, and store nothing."},
                {"prune", SETTING_BOOLEAN, .help = "Remove what is not in the file, with its checkpoint and history."},
                {"connection", SETTING_TEXT, .help = "Store only this connection. Only its variables need be set."},
                OPTION_RELOAD, OPTION_JSON),
    .run = apply,
};

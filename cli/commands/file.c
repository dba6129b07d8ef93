/* The commands that write, store and try out tidemark.yaml. */
#include <errno.h>

#include "cli/commands/commands.h"
#include "common/config.h"
#include "common/process.h"
#include "worker/task.h"

static const char STARTER[] = "# Run this with `tidemark sync`, then look with `tidemark sql -c 'TABLE example'`.\n"
                              "\n"
                              "connections:\n"
                              "  # shop:\n"
                              "  #   type: postgres\n"
                              "  #   url: \"${env.SHOP_URL}\"        # postgres://user:password@host/database\n"
                              "  # tracker:\n"
                              "  #   type: rest\n"
                              "  #   url: https://tracker.example.com/api\n"
                              "  #   auth: {bearer: \"${env.TRACKER_TOKEN}\"}\n"
                              "\n"
                              "collections:\n"
                              "  example:\n"
                              "    source: local                   # Tidemark's own database\n"
                              "    query: SELECT n AS id, n * n AS square FROM generate_series(1, 10) n\n"
                              "    key: [id]\n"
                              "  # orders:\n"
                              "  #   source: shop\n"
                              "  #   table: public.orders\n"
                              "  #   watermark: updated_at         # or xmin; without it, every run reads everything\n"
                              "  #   schedule: \"*/5 * * * *\"       # kept by `tidemark up`\n"
                              "  # tickets:\n"
                              "  #   source: tracker\n"
                              "  #   request: {path: /tickets, query: {after: \"${page}\"}}\n"
                              "  #   records: body.items\n"
                              "  #   page: {next: body.next}\n"
                              "  #   key: [id]\n";

static bool init(Invocation *invocation, GError **error)
{
    const char *path = json_text(invocation->options, "file");
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return fail(error, ERROR_CONFIG, "%s already exists. Edit it, or name another with -f", path);
    bool written = file && fputs(STARTER, file) >= 0;
    if (!file || fclose(file) != 0 || !written)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));
    fprintf(stderr, "Wrote %s. Run it with: tidemark sync\n", path);
    return true;
}

const Command INIT_COMMAND = {
    .name = "init",
    .help = "Writes a tidemark.yaml that works as it is.",
    .options = OPTIONS(OPTION_FILE),
    .run = init,
};

json_t *select_in_file(const json_t *config, const json_t *patterns, GError **error)
{
    json_auto_t *names = json_array();
    json_each_member (name, entry, json_get(config, "collections"))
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
    const Document *document = invocation->document;
    return invocation_call(invocation, "config.apply",
                           json_pack("{sO sO sO sb sb}", "config", document->root, "secrets", document->secrets,
                                     "reload", reload, "prune", json_flag(invocation->options, "prune"), "dry_run",
                                     json_flag(invocation->options, "dry-run")),
                           error);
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

/* With no cluster up, this process is as good as a worker, and needs no database. */
static json_t *check_here(const char *name, const json_t *entry, GError **error)
{
    json_t *settings = json_get(entry, "settings");
    json_auto_t *order = json_pack("{ss s{ss sO sO}}", "kind", "check", "source", "name", name, "type",
                                   json_get(settings, "type"), "settings", settings);
    g_autoptr(Task) task = task_new(order, NULL, NULL, NULL);
    process_release_stop_signals(); /* there is nothing to tidy up, so Ctrl-C may simply end us */
    return task_run(task, error);
}

static json_t *try_connection(Invocation *invocation, const char *name, GError **error)
{
    bool has_file = g_file_test(json_text(invocation->options, "file"), G_FILE_TEST_EXISTS);
    json_auto_t *config = has_file ? invocation_load_file(invocation, name, error) : NULL;
    if (has_file && !config)
        return NULL;
    const json_t *entry = json_get(json_get(config, "connections"), name);
    invocation->cluster = cluster_find(invocation->home, error);
    if (*error)
        return NULL;
    if (entry && !invocation->cluster)
        return check_here(name, entry, error);
    if (!invocation->cluster && has_file && strcmp(name, "local") != 0 && !database_exists(invocation->home)) {
        error_set(error, ERROR_CONFIG, "%s has no connection \"%s\"", invocation->document->path, name);
        return NULL;
    }
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = 1}, error))
        return NULL;
    const Document *document = entry ? invocation->document : NULL;
    return invocation_call(invocation, "connection.check",
                           json_pack("{ss sO* sO*}", "connection", name, "settings",
                                     document ? json_get(json_get(document->root, "connections"), name) : NULL,
                                     "secrets", document ? document->secrets : NULL),
                           error);
}

static bool check(Invocation *invocation, GError **error)
{
    const char *name = json_string_value(json_array_get(invocation->args, 0));
    json_auto_t *result = try_connection(invocation, name, error);
    if (result && json_flag(invocation->options, "json"))
        print_json(result);
    else if (result)
        printf("%s: ok: %s\n", name, json_text(result, "detail"));
    return result != NULL;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .usage = "CONNECTION",
    .help = "Tests a connection, as the file has it or else as it is stored. Stores nothing.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = check,
};

/* The commands that do the whole job, from a file. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "common/base/process.h"
#include "common/base/secret.h"

enum { REVIVE_POLL_MS = 500 };

/* clang-format off */
#define OPTION_WORKERS {"workers", SETTING_INTEGER, .default_value = "2", .min = 1, .max = 256, \
                        .help = "How many workers to start."}
/* clang-format on */

/* A collection that follows another of `names` is left to be started by that one. Takes over `names`. */
static json_t *without_followers(json_t *names, const json_t *config)
{
    json_auto_t *all = names;
    json_auto_t *followers = json_array();
    json_each (name, all)
        json_array_extend(
            followers,
            json_get(json_get(json_get(json_get(config, "collections"), json_string_value(name)), "settings"), "then"));
    json_t *leaders = json_array();
    json_each (name, all)
        if (!json_has_text(followers, json_string_value(name)))
            json_array_append(leaders, name);
    return leaders;
}

static bool sync_file(Invocation *invocation, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, NULL, error);
    json_auto_t *selected = config ? select_in_file(config, invocation->args, error) : NULL;
    if (!selected)
        return false;
    if (!json_array_size(selected))
        return fail_setting(error, "collections", "is missing or empty, so there is nothing to sync");

    /* A complete read has no use for the old checkpoint, so it may as well lose it. */
    json_auto_t *reload = select_reloads(invocation, config, error);
    if (reload && json_flag(invocation->options, "full"))
        json_each (name, selected)
            if (!json_has_text(reload, json_string_value(name)))
                json_array_append(reload, name);

    ClusterNeeds needs = {
        .prefers_own = true, .may_create_database = true, .workers = (int)json_int(invocation->options, "workers")};
    json_auto_t *applied =
        reload && invocation_open_cluster(invocation, needs, error) ? apply_file(invocation, reload, error) : NULL;
    if (!json_flag(invocation->options, "full"))
        selected = without_followers(selected, config);
    return applied && start_runs(invocation, selected, true, error);
}

const Command SYNC_COMMAND = {
    .name = "sync",
    .usage = "[COLLECTION…]",
    .help = "Does the whole job: starts a coordinator and workers, applies the file, runs it, and stops them.",
    .options = OPTIONS(OPTION_FILE, OPTION_WORKERS, OPTION_FULL, OPTION_RELOAD, OPTION_ALLOW_SHRINK, OPTION_JSON),
    .max_args = -1,
    .run = sync_file,
};

static bool start_unless_paused(Invocation *invocation, const json_t *config, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    json_auto_t *paused = json_array();
    json_each (status, json_get(listed, "collections"))
        if (json_flag(status, "paused"))
            json_array_append(paused, json_get(status, "collection"));
    json_auto_t *names = listed ? without_followers(select_in_file(config, NULL, NULL), config) : NULL;
    json_each (name, names)
        if (!json_has_text(paused, json_string_value(name)))
            json_decref(start_run(invocation, name, NULL));
    return listed != NULL;
}

/* The token is shown only on a terminal. A file, a pipe or a journal is a log, and others may read it. */
static void print_console_link(const Invocation *invocation)
{
    const char *address = invocation->cluster->rpc_address;
    g_autofree char *secret = isatty(STDERR_FILENO) ? home_secret(invocation->home, "TIDEMARK_TOKEN", NULL) : NULL;
    if (secret) {
        g_auto(GStrv) tokens = secret_split(secret);
        g_autofree char *escaped = g_uri_escape_string(tokens[0], NULL, false);
        fprintf(stderr, "Open the console: %s/#token=%s\n", address, escaped);
    } else {
        g_autofree char *file = home_path(invocation->home, "TIDEMARK_TOKEN");
        fprintf(stderr, "Open the console: %s/ and sign in with the token in %s\n", address,
                variable("TIDEMARK_TOKEN") ? "TIDEMARK_TOKEN" : file);
    }
}

static bool up(Invocation *invocation, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, NULL, error);
    json_auto_t *reload = config ? select_reloads(invocation, config, error) : NULL;
    if (!reload)
        return false;
    g_autoptr(Cluster) other = variable("TIDEMARK_URL") ? NULL : cluster_find(invocation->home, NULL);
    if (other || variable("TIDEMARK_URL"))
        return fail(error, ERROR_CONFIG, "%s. Send it the file with tidemark apply",
                    other ? "a coordinator is already up" : "TIDEMARK_URL names a cluster");

    /* No tick fires until there is a worker, so none can get in the way of the file. */
    ClusterNeeds needs = {
        .prefers_own = true, .may_create_database = true, .listen = json_text(invocation->options, "listen")};
    json_auto_t *applied =
        invocation_open_cluster(invocation, needs, error) ? apply_file(invocation, reload, error) : NULL;
    if (!applied || !start_unless_paused(invocation, config, error) ||
        !cluster_add_workers(invocation->cluster, (int)json_int(invocation->options, "workers"), error))
        return false;
    fprintf(stderr, "Tidemark is up at %s. See tidemark status. Ctrl-C stops it.\n", invocation->cluster->rpc_address);
    print_console_link(invocation);
    while (!process_stop_signalled(invocation->stop_fd, REVIVE_POLL_MS)) {
        if (cluster_has_died(invocation->cluster))
            return fail(error, ERROR_TRANSIENT, "the coordinator has stopped");
        cluster_revive_workers(invocation->cluster);
    }
    return true;
}

const Command UP_COMMAND = {
    .name = "up",
    .help = "Does as sync does, and then stays up to keep the schedules.",
    .options =
        OPTIONS(OPTION_FILE, OPTION_WORKERS,
                {"listen", SETTING_TEXT, .default_value = "127.0.0.1:7420", .help = "HOST:PORT for RPC, on loopback."},
                OPTION_RELOAD),
    .run = up,
};

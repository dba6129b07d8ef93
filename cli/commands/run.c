/* The commands that start, resume and stop runs. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/watch.h"
#include "common/process.h"
#include "common/secret.h"

enum { DEFAULT_WORKERS = 2, REVIVE_POLL_MS = 500 };

/* clang-format off */
#define OPTION_FULL {"full", SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."}
#define OPTION_WORKERS {"workers", SETTING_INTEGER, .fallback = "2", .min = 1, .max = 256, \
                        .help = "How many workers to start."}
#define OPTION_WAIT {"wait", SETTING_BOOLEAN, .help = "Wait for the outcome. Implied where no coordinator is up."}
#define OPTION_ALLOW_SHRINK {"allow-shrink", SETTING_BOOLEAN, \
                             .help = "Let a table become empty, or lose more than half of its rows."}
/* clang-format on */

static bool open_cluster(Invocation *invocation, ClusterNeeds needs, GError **error)
{
    return invocation_open_cluster(invocation, needs, error) && invocation_may_go_on(invocation, error);
}

/* A coordinator of our own ends with us, so its runs are always waited for. */
static bool see_through(Invocation *invocation, const json_t *ids, bool waits, GError **error)
{
    if (waits || invocation->cluster->is_own)
        return watch_runs(invocation, ids, "succeeded", error);
    json_auto_t *started = json_array();
    json_each (id, ids) {
        json_array_append_new(started, json_pack("{sO}", "run", id));
        if (!json_flag(invocation->options, "json"))
            printf("%lld\n", json_integer_value(id));
    }
    if (json_flag(invocation->options, "json"))
        print_json(started);
    return true;
}

/* Always with an id, so that the call can be made again if its answer is lost. */
static json_t *start_run(Invocation *invocation, json_t *collection, GError **error)
{
    const json_t *options = invocation->options;
    g_autofree char *random = g_uuid_string_random();
    return invocation_call(invocation, "run.start",
                           json_pack("{sO sO* sO* ss sb sb}", "collection", collection, "from",
                                     json_get(options, "from"), "to", json_get(options, "to"), "id",
                                     json_text(options, "id") ?: random, "full", json_flag(options, "full"),
                                     "allow_shrink", json_flag(options, "allow-shrink")),
                           error);
}

/* A collection that cannot start does not hold the others back. */
static bool start_runs(Invocation *invocation, const json_t *collections, bool waits, GError **error)
{
    json_auto_t *ids = json_array();
    json_each (name, collections) {
        g_autoptr(GError) problem = NULL;
        json_auto_t *started = start_run(invocation, name, &problem);
        if (started)
            json_array_append(ids, json_get(started, "run"));
        else
            invocation_report(invocation, NULL, problem);
        if (error_is(problem, ERROR_BUSY))
            break;
    }
    return see_through(invocation, ids, waits, error);
}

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
        reload && open_cluster(invocation, needs, error) ? apply_file(invocation, reload, error) : NULL;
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
    json_auto_t *applied = open_cluster(invocation, needs, error) ? apply_file(invocation, reload, error) : NULL;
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
                {"listen", SETTING_TEXT, .fallback = "127.0.0.1:7420", .help = "HOST:PORT for RPC, on loopback."},
                OPTION_RELOAD),
    .run = up,
};

static bool run(Invocation *invocation, GError **error)
{
    if (!open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error))
        return false;
    json_auto_t *selected = invocation_select_to_run(invocation, invocation->args, error);
    return selected && start_runs(invocation, selected, json_flag(invocation->options, "wait"), error);
}

const Command RUN_COMMAND = {
    .name = "run",
    .usage = "COLLECTION…",
    .help = "Starts runs of stored collections, and prints their ids.",
    .options =
        OPTIONS(OPTION_FILE, OPTION_WAIT, OPTION_FULL,
                {"from", SETTING_TEXT, .help = "Read only from this watermark on, and leave the checkpoint alone."},
                {"to", SETTING_TEXT, .help = "Likewise, only up to this one."},
                {"id", SETTING_TEXT, .help = "Your own name for the run. The same one attaches to the same run."},
                OPTION_ALLOW_SHRINK, OPTION_JSON),
    .min_args = 1,
    .max_args = -1,
    .run = run,
};

/* Calls a method on the run that the argument names, and returns its id in an array. */
static json_t *act_on_run(Invocation *invocation, const char *method, json_t *params, GError **error)
{
    const char *text = json_string_value(json_array_get(invocation->args, 0));
    int64_t id;
    if (!g_ascii_string_to_signed(text, 10, 1, INT64_MAX, &id, NULL)) {
        error_set(error, ERROR_CONFIG, "\"%s\" is not a run's number. List them with tidemark runs", text);
        return NULL;
    }
    json_object_set_new(params, "run", json_integer(id));
    json_auto_t *result = open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error)
                              ? invocation_call(invocation, method, json_incref(params), error)
                              : NULL;
    return result ? json_pack("[I]", (json_int_t)id) : NULL;
}

static bool retry(Invocation *invocation, GError **error)
{
    json_auto_t *params = json_pack("{sb}", "allow_shrink", json_flag(invocation->options, "allow-shrink"));
    json_auto_t *ids = act_on_run(invocation, "run.retry", params, error);
    return ids && see_through(invocation, ids, json_flag(invocation->options, "wait"), error);
}

const Command RETRY_COMMAND = {
    .name = "retry",
    .usage = "RUN",
    .help = "Resumes a failed or cancelled run, reading only its unfinished batches.",
    .options = OPTIONS(OPTION_FILE, OPTION_WAIT, OPTION_ALLOW_SHRINK, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = retry,
};

static bool cancel(Invocation *invocation, GError **error)
{
    json_auto_t *params = json_object();
    json_auto_t *ids = act_on_run(invocation, "run.cancel", params, error);
    return ids && watch_runs(invocation, ids, "cancelled", error);
}

const Command CANCEL_COMMAND = {
    .name = "cancel",
    .usage = "RUN",
    .help = "Stops a run, and waits until it has. Fails if the run ended in another way first.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = cancel,
};

/* tidemark sync and up: the commands that do the whole job from a file.
 *
 * Both start a coordinator and workers of their own, apply the file and run its collections. `sync` then waits for the
 * runs and ends. `up` stays, to keep the schedules. */
#include <unistd.h>

#include "cli/commands/apply.h"
#include "cli/commands/commands.h"
#include "cli/launch.h"
#include "cli/replication_slots.h"
#include "cli/selection.h"
#include "cli/watch.h"
#include "common/base/process.h"
#include "common/base/secret.h"

/* How often `up` looks whether its coordinator and workers are alive. */
enum { SUPERVISE_POLL_MS = 500 };

/* clang-format off */
#define OPTION_WORKERS {.name = "workers", .type = SETTING_INTEGER, .default_value = "2", .min = 1, .max = 256, \
                        .help = "How many workers to start."}
/* clang-format on */

/* Opens a cluster, and stores the loaded file in it. `reload` is as for apply_file(). */
static bool open_cluster_and_apply(Invocation *invocation, ClusterNeeds needs, json_t *reload, GError **error)
{
    if (!invocation_open_cluster(invocation, needs, error))
        return false;

    json_auto_t *applied = apply_file(invocation, reload, error);
    return applied != NULL;
}

/* Starts the runs of `sync` for the collections in the array `selected`, and returns a new array of their ids. */
static json_t *launch_selected(Invocation *invocation, const json_t *config, const json_t *selected)
{
    /* A follower that is started by the run before it does not inherit --full, so each collection is started here. */
    if (json_flag(invocation->options, "full"))
        return launch_runs(invocation, selected);

    json_auto_t *leaders = selection_without_followers(config, selected);
    return launch_runs(invocation, leaders);
}

/* Whether the array `slots` shows `slot` as made. */
static bool was_made(const json_t *slots, const json_t *slot)
{
    json_each (other, slots) {
        bool has_name = json_text_is(other, "name", json_text(slot, "name"));
        if (has_name && json_flag(other, "is_made") && !json_flag(other, "is_abandoned"))
            return true;
    }
    return false;
}

/* Nothing watches the replication slots once `sync` has stopped its own coordinator. So this warns of any that need
 * attention, and tells the user of each that has been made since the array `earlier` was listed. */
static void tell_of_slots(const json_t *slots, const json_t *earlier)
{
    json_each (slot, slots) {
        replication_slots_warn(slot);
        if (!json_flag(slot, "is_made") || json_flag(slot, "is_abandoned") || was_made(earlier, slot))
            continue;

        fprintf(stderr,
                "%s has made the replication slot %s at %s.\n"
                "  The source now keeps its log on disk from each run until the next, so sync often, or run tidemark "
                "up.\n"
                "  To drop the slot, set watermark: xmin or remove the collection, and run: tidemark apply --prune\n",
                json_text(slot, "collection"), json_text(slot, "name"), json_text(slot, "source"));
    }
}

static bool execute_sync(Invocation *invocation, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, NULL, error);
    if (!config)
        return false;

    json_auto_t *selected = selection_of_file(config, invocation->args, error);
    if (!selected)
        return false;
    if (json_array_size(selected) == 0)
        return fail_setting(error, "collections", "is missing or empty, so there is nothing to sync");

    json_auto_t *reload = selection_to_reload(invocation, config, error);
    if (!reload)
        return false;

    /* A complete read has no use for the old checkpoint, so the collection may as well lose it. */
    if (json_flag(invocation->options, "full"))
        json_each (name, selected)
            json_add_text(reload, json_string_value(name));

    ClusterNeeds needs = {
        .prefers_own = true,
        .may_create_database = true,
        .workers = (int)json_int(invocation->options, "workers"),
    };
    if (!open_cluster_and_apply(invocation, needs, reload, error))
        return false;

    json_auto_t *slots = replication_slots_drop_abandoned(invocation, error);
    if (!slots)
        return false;

    json_auto_t *run_ids = launch_selected(invocation, config, selected);
    bool has_finished = watch_sync(invocation, run_ids, selected, error);
    if (!invocation->cluster->is_own)
        return has_finished;

    /* Failing to measure the slots is no reason to fail the sync, and after a Ctrl-C the user is not made to wait. */
    json_auto_t *later_slots =
        has_finished ? replication_slots_measure(invocation, NULL) : replication_slots_list(invocation, NULL);
    tell_of_slots(later_slots, slots);
    return has_finished;
}

const Command SYNC_COMMAND = {
    .name = "sync",
    .usage = "[COLLECTION…]",
    .help = "Does the whole job: starts a coordinator and workers, applies the file, runs it, and stops them.",
    .options = OPTIONS(OPTION_FILE, OPTION_WORKERS, OPTION_FULL, OPTION_RELOAD, OPTION_ALLOW_SHRINK, OPTION_JSON),
    .max_args = ARGS_UNLIMITED,
    .run = execute_sync,
};

/* Fails if commands already have a coordinator to talk to, since they would not find the one that `up` starts. */
static bool check_no_other_coordinator(const Invocation *invocation, GError **error)
{
    if (environment_value("TIDEMARK_URL"))
        return fail(error, ERROR_CONFIG, "TIDEMARK_URL names a cluster. Send it the file with tidemark apply");

    g_autoptr(Cluster) other = cluster_find(invocation->home, NULL);
    if (other)
        return fail(error, ERROR_CONFIG, "a coordinator is already up. Send it the file with tidemark apply");
    return true;
}

/* Returns a new array of the names of the stored collections that are paused, or that start by themselves at once. */
static json_t *list_left_alone(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    if (!listed)
        return NULL;

    json_t *names = json_array();
    json_each (collection, json_get(listed, "collections"))
        if (json_flag(collection, "paused") || json_text_is(collection, "schedule", "continuous"))
            json_array_append(names, json_get(collection, "collection"));
    return names;
}

/* Starts a run of each collection of the file that is neither paused nor continuous and follows no other, and does not
 * wait for them. */
static bool launch_unless_paused(Invocation *invocation, const json_t *config, GError **error)
{
    json_auto_t *left_alone = list_left_alone(invocation, error);
    if (!left_alone)
        return false;

    /* With no patterns, selecting takes all collections and cannot fail. */
    json_auto_t *all = selection_of_file(config, NULL, NULL);
    json_auto_t *leaders = selection_without_followers(config, all);

    json_each (leader, leaders) {
        const char *name = json_string_value(leader);
        if (json_has_text(left_alone, name))
            continue;

        /* A collection that cannot start now, as when it is already running, must not keep Tidemark from coming up. */
        json_t *started = launch_run(invocation, name, NULL);
        json_decref(started);
    }
    return true;
}

/* Prints a link that opens the console and signs in. Returns false, and prints nothing, if the token cannot be had. */
static bool print_link_with_token(const Invocation *invocation)
{
    g_autofree char *token_list = home_secret(invocation->home, "TIDEMARK_TOKEN", NULL);
    if (!token_list)
        return false;

    g_auto(GStrv) tokens = secret_split(token_list);
    g_autofree char *escaped_token = g_uri_escape_string(tokens[0], NULL, false);
    fprintf(stderr, "Open the console: %s/#token=%s\n", invocation->cluster->rpc_address, escaped_token);
    return true;
}

/* Tells the user how to open the console. The token is shown only on a terminal. A file, a pipe or a journal is a log,
 * which others may read, and there the message only says where the token is kept. */
static void print_console_link(const Invocation *invocation)
{
    if (isatty(STDERR_FILENO)) {
        if (print_link_with_token(invocation))
            return;
    }

    g_autofree char *token_file = home_path(invocation->home, "TIDEMARK_TOKEN");
    const char *token_place = environment_value("TIDEMARK_TOKEN") ? "TIDEMARK_TOKEN" : token_file;
    fprintf(stderr, "Open the console: %s/ and sign in with the token in %s\n", invocation->cluster->rpc_address,
            token_place);
}

/* Waits for Ctrl-C, and meanwhile replaces workers that are killed. Fails if the coordinator exits. */
static bool supervise_until_stopped(const Invocation *invocation, GError **error)
{
    while (!process_stop_signalled(invocation->stop_fd, SUPERVISE_POLL_MS)) {
        if (cluster_has_died(invocation->cluster))
            return fail(error, ERROR_TRANSIENT, "the coordinator has stopped");
        cluster_revive_workers(invocation->cluster);
    }
    return true;
}

static bool execute_up(Invocation *invocation, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, NULL, error);
    if (!config)
        return false;
    json_auto_t *reload = selection_to_reload(invocation, config, error);
    if (!reload)
        return false;

    if (!check_no_other_coordinator(invocation, error))
        return false;

    /* The workers start last. No schedule fires until there is a worker, so no scheduled run can start with the old
     * settings and get in the way of the file. */
    ClusterNeeds needs = {
        .prefers_own = true,
        .may_create_database = true,
        .workers = 0,
        .listen = json_text(invocation->options, "listen"),
    };
    if (!open_cluster_and_apply(invocation, needs, reload, error))
        return false;
    if (!launch_unless_paused(invocation, config, error))
        return false;
    if (!cluster_add_workers(invocation->cluster, (int)json_int(invocation->options, "workers"), error))
        return false;

    fprintf(stderr, "Tidemark is up at %s. See tidemark status. Ctrl-C stops it.\n", invocation->cluster->rpc_address);
    print_console_link(invocation);

    return supervise_until_stopped(invocation, error);
}

static const Setting UP_OPTIONS[] = {
    OPTION_FILE,
    OPTION_WORKERS,
    {.name = "listen",
     .type = SETTING_TEXT,
     .default_value = "127.0.0.1:7420",
     .help = "HOST:PORT for RPC, on loopback."},
    OPTION_RELOAD,
    {},
};

const Command UP_COMMAND = {
    .name = "up",
    .help = "Does as sync does, and then stays up to keep the schedules.",
    .options = UP_OPTIONS,
    .run = execute_up,
};

/* The commands that are the processes of a cluster. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "common/base/process.h"
#include "coordinator/coordinator.h"
#include "worker/connectors/registry.h"
#include "worker/host/allowed_paths.h"
#include "worker/runtime/slot.h"
#include "worker/runtime/supervisor.h"

/* clang-format off */
#define OPTION_DRAIN {"drain", SETTING_DURATION, .default_value = "25s", .max = DAY_MS, \
                      .help = "How long the tasks in hand may go on after SIGTERM."}
/* clang-format on */

/* Tells the command that started us where we listen, or why we do not. See await_ready(). */
static void tell_parent(const Coordinator *coordinator, const GError *error)
{
    json_auto_t *ready = coordinator ? json_pack("{ss ss}", "rpc", coordinator_rpc_address(coordinator), "workers",
                                                 coordinator_worker_address(coordinator))
                                     : json_pack("{so}", "error", error_to_json(error));
    g_autofree char *text = json_format(ready);
    dprintf(PROCESS_PASSED_FD, "%s", text);
    close(PROCESS_PASSED_FD);
}

static bool serve_in_public(const Invocation *invocation, Coordinator *coordinator, GError **error)
{
    /* Commands that share this home find us by the note. A home that was never made has none. */
    g_autofree char *folder = home_path(invocation->home, NULL);
    bool leaves_note = g_file_test(folder, G_FILE_TEST_IS_DIR);
    if (leaves_note && !home_write(invocation->home, CLUSTER_ADDRESS_FILE, coordinator_rpc_address(coordinator), error))
        return false;
    bool served = coordinator_serve(coordinator, error);
    g_autofree char *noted = home_read(invocation->home, CLUSTER_ADDRESS_FILE);
    g_autofree char *note = home_path(invocation->home, CLUSTER_ADDRESS_FILE);
    if (g_strcmp0(noted, coordinator_rpc_address(coordinator)) == 0)
        unlink(note);
    return served;
}

static bool coordinate(Invocation *invocation, GError **error)
{
    const Home *home = invocation->home;
    g_autofree char *token = home_secret(home, "TIDEMARK_TOKEN", error);
    g_autofree char *cluster_key = token ? home_secret(home, "TIDEMARK_CLUSTER_KEY", error) : NULL;
    g_autofree char *secret_key = cluster_key ? home_secret(home, "TIDEMARK_SECRET_KEY", error) : NULL;
    g_autoptr(Database) database = secret_key ? database_open(home, true, error) : NULL;
    if (!database)
        return false;
    CoordinatorOptions options = {
        .database_url = database->coordinator_url,
        .token = token,
        .cluster_key = cluster_key,
        .secret_key = secret_key,
        .listen = json_text(invocation->options, "listen"),
        .worker_listen = json_text(invocation->options, "worker-listen"),
        .tls_certificate = json_text(invocation->options, "tls-cert"),
        .tls_key = json_text(invocation->options, "tls-key"),
        .connector_specs = connector_specs(),
        .lease_ms = (int)json_int(invocation->options, "lease"),
        .drain_ms = (int)json_int(invocation->options, "drain"),
        .private_network = json_flag(invocation->options, "private-network"),
        .standing = !json_flag(invocation->options, "transient"),
        .owned = json_flag(invocation->options, "owned"),
    };
    g_autoptr(Coordinator) coordinator = coordinator_new(&options, invocation->stop_fd, error);
    if (options.owned) {
        tell_parent(coordinator, *error);
        g_clear_error(error);
    }
    if (!coordinator)
        return options.owned;
    return options.standing ? serve_in_public(invocation, coordinator, error) : coordinator_serve(coordinator, error);
}

const Command COORDINATOR_COMMAND = {
    .name = "coordinator",
    .help = "Runs a cluster's coordinator, migrating first.",
    .options = OPTIONS(
        OPTION_FILE, {"listen", SETTING_TEXT, .default_value = "127.0.0.1:7420", .help = "HOST:PORT for RPC."},
        {"worker-listen", SETTING_TEXT, .default_value = "127.0.0.1:7421", .help = "HOST:PORT for workers."},
        {"tls-cert", SETTING_TEXT, .help = "A PEM file with the certificate, and its chain, for RPC over TLS."},
        {"tls-key", SETTING_TEXT, .help = "A PEM file with its key."},
        {"private-network", SETTING_BOOLEAN, .help = "Allow RPC with no TLS on an address off loopback."},
        {"lease", SETTING_DURATION, .default_value = "10s", .min = 1000, .max = HOUR_MS,
         .help = "How long this coordinator, or one of its workers, may be silent before its work goes to another."},
        OPTION_DRAIN, {"owned", SETTING_BOOLEAN}, {"transient", SETTING_BOOLEAN}),
    .run = coordinate,
};

/* Passes an option's folders to the slots, as real paths. */
static bool export_folders(const Invocation *invocation, const char *option, const char *name, GError **error)
{
    const json_t *given = json_get(invocation->options, option);
    g_autofree char *joined =
        json_is_array(given) ? json_join(given, ":") : g_strdup(json_string_value(given) ?: variable(name));
    g_auto(GStrv) folders = g_strsplit(joined ?: "", ":", -1);
    for (char **folder = folders; *folder; folder++) {
        char *real = realpath(*folder, NULL);
        if (!real)
            return fail(error, ERROR_CONFIG, "--%s names %s, which does not exist", option, *folder);
        g_free(*folder);
        *folder = real;
    }
    g_autofree char *value = g_strjoinv(":", folders);
    return !joined || g_setenv(name, value, true);
}

static bool work(Invocation *invocation, GError **error)
{
    /* A worker that was given its key belongs to a cluster elsewhere, and makes no database of its own. */
    bool has_local = !variable("TIDEMARK_CLUSTER_KEY") || database_exists(invocation->home);
    g_autofree char *cluster_key = home_secret(invocation->home, "TIDEMARK_CLUSTER_KEY", error);
    g_autoptr(Database) database = cluster_key && has_local ? database_open(invocation->home, true, error) : NULL;
    if (*error || !export_folders(invocation, "connectors", PREMISES_CONNECTORS, error) ||
        !export_folders(invocation, "files", PREMISES_FILES, error))
        return false;
    g_unsetenv(PREMISES_BASE);
    if (json_get(invocation->options, "base"))
        g_setenv(PREMISES_BASE, json_text(invocation->options, "base"), true);
    if (database)
        g_setenv("TIDEMARK_DATABASE_URL", database->user_url, true); /* for our slots */

    g_auto(GStrv) addresses = g_regex_split_simple("\\s*,\\s*", json_text(invocation->options, "coordinator"), 0, 0);
    SupervisorOptions options = {addresses, cluster_key, (int)json_int(invocation->options, "slots"),
                                 (int)json_int(invocation->options, "drain"),
                                 json_text(invocation->options, "health-file")};
    return supervisor_serve(&options, invocation->stop_fd, error);
}

const Command WORKER_COMMAND = {
    .name = "worker",
    .help = "Runs a cluster's worker.",
    .options = OPTIONS(
        OPTION_FILE,
        {"coordinator", SETTING_TEXT, .default_value = "127.0.0.1:7421",
         .help = "HOST:PORT of every coordinator, with commas between."},
        {"slots", SETTING_INTEGER, .default_value = "4", .min = 1, .max = 256,
         .help = "How many tasks to run at once, each in a process of its own."},
        OPTION_DRAIN,
        {"connectors", SETTING_TEXT, .help = "The folder of the connectors and transformers that it may run."},
        {"files", SETTING_NAMES, .help = "A folder that it may read files under. Relative paths begin at the first."},
        {"base", SETTING_TEXT},
        {"health-file", SETTING_TEXT, .help = "A file to touch every second while a coordinator answers."}),
    .run = work,
};

static bool be_slot(Invocation *invocation, GError **error)
{
    slot_serve(PROCESS_PASSED_FD, variable("TIDEMARK_DATABASE_URL"));
    return true;
}

const Command SLOT_COMMAND = {.name = "slot", .options = OPTIONS(), .run = be_slot};

#include "cli/local/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/json.h"
#include "common/base/process.h"

enum {
    STARTUP_TIMEOUT_MS = 120 * 1000,
    STOP_PATIENCE_MS = 10 * 1000, /* after which a child that has not ended is killed */
    MAX_STARTUP_REPORT_BYTES = 2 * PIPE_BUF,
};

/* Where `tidemark coordinator` serves RPC unless it is told otherwise. */
static const char DEFAULT_URL[] = "http://127.0.0.1:7420";

/* The secrets that each kind of child process is given. */
static const char *const COORDINATOR_SECRETS[] = {"TIDEMARK_TOKEN", "TIDEMARK_CLUSTER_KEY", "TIDEMARK_SECRET_KEY",
                                                  NULL};
static const char *const WORKER_SECRETS[] = {"TIDEMARK_CLUSTER_KEY", NULL};

static Cluster *cluster_new(void)
{
    Cluster *cluster = g_new0(Cluster, 1);
    cluster->worker_pids = g_array_new(false, false, sizeof(pid_t));
    return cluster;
}

/* Returns the RPC token from the environment or else from the home, newly allocated, or NULL. It generates none, since
 * no coordinator that is up would know a new one. */
static char *find_token(const Home *home)
{
    const char *given = environment_value("TIDEMARK_TOKEN");
    if (given)
        return g_strdup(given);
    return home_read(home, "TIDEMARK_TOKEN");
}

/* Returns the address at which a local coordinator may be up, newly allocated, or NULL if there is none to try. */
static char *find_local_url(const Home *home)
{
    char *url = home_read(home, CLUSTER_ADDRESS_FILE);
    if (url)
        return url;

    /* The default port is tried only with a token that the user gave. If the token is of this home's own making, a
     * coordinator there is somebody else's. */
    if (environment_value("TIDEMARK_TOKEN"))
        return g_strdup(DEFAULT_URL);
    return NULL;
}

/* Returns a cluster for the coordinators at `urls`, or fails if none of them answers. */
static Cluster *connect_to(const char *urls, const char *token, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_new();
    cluster->client = client_new(urls, token);
    if (!client_connect(cluster->client, error))
        return NULL;
    return g_steal_pointer(&cluster);
}

Cluster *cluster_find(const Home *home, GError **error)
{
    g_autofree char *token = find_token(home);

    const char *named_urls = environment_value("TIDEMARK_URL");
    if (named_urls && !token) {
        error_set(error, ERROR_CONFIG, "TIDEMARK_URL is set, but TIDEMARK_TOKEN is not. Set it to the coordinator's");
        return NULL;
    }
    if (named_urls)
        return connect_to(named_urls, token, error);

    /* A local address is only a guess, so it is no error if nothing answers there. */
    g_autofree char *local_url = find_local_url(home);
    if (!local_url || !token)
        return NULL;
    return connect_to(local_url, token, NULL);
}

/* Returns the environment of a child process: this process's own, with the database, the home, and the secrets that are
 * named in `secret_names`. Secrets go by the environment because, unlike arguments, no other user can read it.
 * `log_level` applies only if the user has set none. */
static char **build_child_environment(const Home *home, const char *database_url, const char *log_level,
                                      const char *const *secret_names, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    environment = g_environ_setenv(environment, "TIDEMARK_DATABASE_URL", database_url, true);
    environment = g_environ_setenv(environment, "TIDEMARK_LOG", log_level, false);
    environment = g_environ_setenv(environment, "TIDEMARK_HOME", home_folder(home), true);

    for (const char *const *name = secret_names; *name; name++) {
        g_autofree char *secret = home_secret(home, *name, error);
        if (!secret)
            return NULL;
        environment = g_environ_setenv(environment, *name, secret, true);
    }
    return g_steal_pointer(&environment);
}

/* Waits for the JSON that a new coordinator writes, in one piece, to the pipe `fd`. Returns NULL if the coordinator
 * exits or the time runs out first. */
static json_t *read_startup_report(int fd)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    if (poll(&readable, 1, STARTUP_TIMEOUT_MS) <= 0)
        return NULL;

    char text[MAX_STARTUP_REPORT_BYTES];
    ssize_t size = read(fd, text, sizeof text);
    if (size <= 0)
        return NULL;
    return json_parse(text, (size_t)size, NULL);
}

/* Waits until a new coordinator listens, and stores its two addresses in `cluster`. The coordinator reports either
 * {rpc, workers} or {error} on the pipe `fd`. See report_startup() in cli/commands/serve.c. */
static bool wait_for_coordinator(Cluster *cluster, int fd, GError **error)
{
    json_auto_t *report = read_startup_report(fd);
    if (!report)
        return fail(error, ERROR_TRANSIENT, "the coordinator did not start");

    if (!json_get(report, "rpc")) {
        g_propagate_error(error, error_from_json(json_get(report, "error")));
        return false;
    }

    cluster->rpc_address = g_strdup(json_text(report, "rpc"));
    cluster->worker_address = g_strdup(json_text(report, "workers"));
    return true;
}

/* Returns the arguments of a coordinator of the command's own. `listen` is as in ClusterNeeds. Port 0 stands for any
 * free port. */
static char **build_coordinator_args(const char *listen)
{
    g_autoptr(GStrvBuilder) args = g_strv_builder_new();
    g_strv_builder_add_many(args, "coordinator", "--owned", "--drain=5s", "--worker-listen=127.0.0.1:0", NULL);

    if (listen)
        g_strv_builder_add_many(args, "--listen", listen, NULL);
    else
        g_strv_builder_add_many(args, "--listen", "127.0.0.1:0", "--transient", NULL);
    return g_strv_builder_end(args);
}

/* Starts the coordinator's process, and waits until it listens. */
static bool spawn_coordinator(Cluster *cluster, const char *listen, char **environment, GError **error)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return fail(error, ERROR_TRANSIENT, "starting a coordinator: %s", g_strerror(errno));
    int read_fd = pipe_fds[0];
    int write_fd = pipe_fds[1];

    g_auto(GStrv) args = build_coordinator_args(listen);
    cluster->coordinator_pid = process_start((const char *const *)args, environment, write_fd, SIGTERM, error);

    /* With our copy of the writing end closed, the pipe ends as soon as the coordinator exits. */
    close(write_fd);

    bool is_listening = false;
    if (cluster->coordinator_pid)
        is_listening = wait_for_coordinator(cluster, read_fd, error);

    close(read_fd);
    return is_listening;
}

/* Starts a coordinator of the command's own on the cluster's database, and makes the cluster's client for it. */
static bool start_coordinator(Cluster *cluster, const Home *home, const char *listen, GError **error)
{
    /* A coordinator that stays up logs its runs. One that serves a single command is quiet, because that command tells
     * the user about the runs itself. */
    const char *log_level = listen ? "info" : "error";
    g_auto(GStrv) environment =
        build_child_environment(home, cluster->database->coordinator_url, log_level, COORDINATOR_SECRETS, error);
    if (!environment)
        return false;

    if (!spawn_coordinator(cluster, listen, environment, error))
        return false;

    cluster->client = client_new(cluster->rpc_address, g_environ_getenv(environment, "TIDEMARK_TOKEN"));
    return true;
}

/* Keeps what workers are started with in `cluster`, since some may be started or replaced later. */
static bool prepare_for_workers(Cluster *cluster, const Home *home, GError **error)
{
    cluster->config_folder = g_strdup(home_base(home));
    cluster->worker_environment =
        build_child_environment(home, cluster->database->user_url, "error", WORKER_SECRETS, error);
    return cluster->worker_environment != NULL;
}

static bool start_worker(Cluster *cluster, GError **error)
{
    const char *const args[] = {
        "worker", "--drain=0", "--coordinator", cluster->worker_address, "--base", cluster->config_folder, NULL,
    };
    pid_t pid = process_start(args, cluster->worker_environment, -1, SIGTERM, error);
    if (!pid)
        return false;

    g_array_append_val(cluster->worker_pids, pid);
    return true;
}

bool cluster_add_workers(Cluster *cluster, int count, GError **error)
{
    for (int i = 0; i < count; i++)
        if (!start_worker(cluster, error))
            return false;
    return true;
}

/* Opens the database, and starts a coordinator and workers as child processes. */
static Cluster *start_own_cluster(const Home *home, ClusterNeeds needs, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_new();
    cluster->is_own = true;

    cluster->database = database_open(home, needs.may_create_database, error);
    if (!cluster->database)
        return NULL;

    if (!start_coordinator(cluster, home, needs.listen, error))
        return NULL;

    if (!prepare_for_workers(cluster, home, error))
        return NULL;
    if (!cluster_add_workers(cluster, needs.workers, error))
        return NULL;

    return g_steal_pointer(&cluster);
}

Cluster *cluster_open(const Home *home, ClusterNeeds needs, GError **error)
{
    /* A cluster that the user has named is never replaced with a local one, even if it does not answer. */
    if (environment_value("TIDEMARK_URL"))
        return cluster_find(home, error);

    if (!needs.prefers_own) {
        Cluster *local = cluster_find(home, NULL);
        if (local)
            return local;
    }

    return start_own_cluster(home, needs, error);
}

bool cluster_has_died(Cluster *cluster)
{
    if (!cluster->is_own)
        return false;

    /* A child can be reaped only once, so its death is remembered. */
    if (cluster->coordinator_pid && waitpid(cluster->coordinator_pid, NULL, WNOHANG) > 0)
        cluster->coordinator_pid = 0;
    return cluster->coordinator_pid == 0;
}

void cluster_revive_workers(Cluster *cluster)
{
    /* The loop runs backwards, because it removes entries and appends their replacements. */
    for (int i = (int)cluster->worker_pids->len - 1; i >= 0; i--) {
        pid_t pid = g_array_index(cluster->worker_pids, pid_t, i);
        int wait_status;
        bool has_ended = waitpid(pid, &wait_status, WNOHANG) > 0;
        if (!has_ended)
            continue;

        g_array_remove_index(cluster->worker_pids, (unsigned)i);

        /* A worker that exited by itself was told to stop, or has an error that a new one would have too. */
        if (WIFSIGNALED(wait_status))
            start_worker(cluster, NULL);
    }
}

/* Signals every worker before it waits for any, so that they stop side by side. */
static void stop_workers(const GArray *worker_pids)
{
    for (unsigned i = 0; i < worker_pids->len; i++)
        kill(g_array_index(worker_pids, pid_t, i), SIGTERM);

    for (unsigned i = 0; i < worker_pids->len; i++)
        process_reap(g_array_index(worker_pids, pid_t, i), STOP_PATIENCE_MS);
}

void cluster_close(Cluster *cluster)
{
    g_clear_pointer(&cluster->client, client_free);

    /* The coordinator stops first, since it needs workers to settle its runs and to clean up after them. The database
     * stops last, since both need it. */
    if (cluster->coordinator_pid) {
        kill(cluster->coordinator_pid, SIGTERM);
        process_reap(cluster->coordinator_pid, STOP_PATIENCE_MS);
    }
    stop_workers(cluster->worker_pids);
    g_clear_pointer(&cluster->database, database_close);

    g_array_unref(cluster->worker_pids);
    g_free(cluster->rpc_address);
    g_free(cluster->worker_address);
    g_free(cluster->config_folder);
    g_strfreev(cluster->worker_environment);
    g_free(cluster);
}

#include "cli/local/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/json.h"
#include "common/base/process.h"

enum { READY_TIMEOUT_MS = 120 * 1000, STOP_PATIENCE_MS = 10 * 1000 };

static const char DEFAULT_URL[] = "http://127.0.0.1:7420";

static Cluster *cluster_new(void)
{
    Cluster *cluster = g_new0(Cluster, 1);
    cluster->workers = g_array_new(false, false, sizeof(pid_t));
    return cluster;
}

Cluster *cluster_find(const Home *home, GError **error)
{
    const char *named = variable("TIDEMARK_URL");
    g_autofree char *noted = home_read(home, CLUSTER_ADDRESS_FILE);
    g_autofree char *token = g_strdup(variable("TIDEMARK_TOKEN")) ?: home_read(home, "TIDEMARK_TOKEN");
    if (named && !token) {
        error_set(error, ERROR_CONFIG, "TIDEMARK_URL is set, but TIDEMARK_TOKEN is not. Set it to the coordinator's");
        return NULL;
    }
    /* With a token of this home's own making, a coordinator on the default port is somebody else's. */
    const char *urls = named ?: noted ?: variable("TIDEMARK_TOKEN") ? DEFAULT_URL : NULL;
    if (!urls || !token)
        return NULL;
    g_autoptr(Cluster) cluster = cluster_new();
    cluster->client = client_new(urls, token);
    return client_connect(cluster->client, named ? error : NULL) ? g_steal_pointer(&cluster) : NULL;
}

/* Secrets go by the environment, which unlike arguments no other user can read. */
static char **child_environment(const Home *home, const char *url, const char *log_level, const char *const *secrets,
                                GError **error)
{
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "TIDEMARK_DATABASE_URL", url, true);
    environment = g_environ_setenv(environment, "TIDEMARK_LOG", log_level, false);
    g_autofree char *folder = home_path(home, NULL);
    environment = g_environ_setenv(environment, "TIDEMARK_HOME", folder, true);
    for (; *secrets; secrets++) {
        g_autofree char *secret = home_secret(home, *secrets, error);
        if (!secret)
            return NULL;
        environment = g_environ_setenv(environment, *secrets, secret, true);
    }
    return g_steal_pointer(&environment);
}

/* A coordinator that we own writes {rpc, workers} or {error} to its descriptor, in one piece. */
static json_t *await_ready(int fd, GError **error)
{
    char text[2 * PIPE_BUF];
    ssize_t size =
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, READY_TIMEOUT_MS) > 0 ? read(fd, text, sizeof text) : 0;
    json_auto_t *ready = size > 0 ? json_parse(text, (size_t)size, NULL) : NULL;
    if (json_get(ready, "rpc"))
        return g_steal_pointer(&ready);
    if (ready)
        g_propagate_error(error, error_from_json(json_get(ready, "error")));
    else
        error_set(error, ERROR_TRANSIENT, "the coordinator did not start");
    return NULL;
}

static json_t *start_coordinator(Cluster *cluster, const Home *home, const char *listen, GError **error)
{
    const char *const secrets[] = {"TIDEMARK_TOKEN", "TIDEMARK_CLUSTER_KEY", "TIDEMARK_SECRET_KEY", NULL};
    /* A command that waits for its runs tells the user of them itself. */
    g_auto(GStrv) environment =
        child_environment(home, cluster->database->coordinator_url, listen ? "info" : "error", secrets, error);
    if (!environment)
        return NULL;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_set(error, ERROR_TRANSIENT, "starting a coordinator: %s", g_strerror(errno));
        return NULL;
    }
    const char *const args[] = {"coordinator",
                                "--owned",
                                "--drain=5s",
                                "--worker-listen=127.0.0.1:0",
                                "--listen",
                                listen ?: "127.0.0.1:0",
                                listen ? NULL : "--transient",
                                NULL};
    cluster->coordinator = process_start(args, environment, ends[1], SIGTERM, error);
    close(ends[1]);
    json_t *ready = cluster->coordinator ? await_ready(ends[0], error) : NULL;
    close(ends[0]);
    cluster->rpc_address = g_strdup(json_text(ready, "rpc"));
    if (ready)
        cluster->client = client_new(cluster->rpc_address, g_environ_getenv(environment, "TIDEMARK_TOKEN"));
    return ready;
}

static bool add_worker(Cluster *cluster, GError **error)
{
    const char *const args[] = {"worker",      "--drain=0", "--coordinator", cluster->worker_address, "--base",
                                cluster->base, NULL};
    pid_t pid = process_start(args, cluster->worker_environment, -1, SIGTERM, error);
    if (pid)
        g_array_append_val(cluster->workers, pid);
    return pid != 0;
}

bool cluster_add_workers(Cluster *cluster, int count, GError **error)
{
    bool started = true;
    for (int i = 0; started && i < count; i++)
        started = add_worker(cluster, error);
    return started;
}

static bool prepare_workers(Cluster *cluster, const Home *home, const char *address, GError **error)
{
    cluster->worker_address = g_strdup(address);
    cluster->base = g_strdup(home_base(home));
    cluster->worker_environment = child_environment(home, cluster->database->user_url, "error",
                                                    (const char *[]){"TIDEMARK_CLUSTER_KEY", NULL}, error);
    return cluster->worker_environment != NULL;
}

bool cluster_has_died(Cluster *cluster)
{
    if (cluster->coordinator && waitpid(cluster->coordinator, NULL, WNOHANG) > 0)
        cluster->coordinator = 0;
    return cluster->is_own && !cluster->coordinator;
}

void cluster_revive_workers(Cluster *cluster)
{
    for (unsigned i = cluster->workers->len; i-- > 0;) {
        int status;
        if (waitpid(g_array_index(cluster->workers, pid_t, i), &status, WNOHANG) <= 0)
            continue;
        g_array_remove_index(cluster->workers, i);
        if (WIFSIGNALED(status))
            add_worker(cluster, NULL);
    }
}

Cluster *cluster_open(const Home *home, ClusterNeeds needs, GError **error)
{
    if (variable("TIDEMARK_URL"))
        return cluster_find(home, error);
    g_autoptr(Cluster) cluster = needs.prefers_own ? NULL : cluster_find(home, NULL);
    if (cluster)
        return g_steal_pointer(&cluster);

    cluster = cluster_new();
    cluster->is_own = true;
    cluster->database = database_open(home, needs.may_create_database, error);
    json_auto_t *ready = cluster->database ? start_coordinator(cluster, home, needs.listen, error) : NULL;
    if (!ready || !prepare_workers(cluster, home, json_text(ready, "workers"), error) ||
        !cluster_add_workers(cluster, needs.workers, error))
        return NULL;
    return g_steal_pointer(&cluster);
}

void cluster_close(Cluster *cluster)
{
    g_clear_pointer(&cluster->client, client_free);
    /* The coordinator goes first, since it needs workers to settle and to clean up. */
    if (cluster->coordinator) {
        kill(cluster->coordinator, SIGTERM);
        process_reap(cluster->coordinator, STOP_PATIENCE_MS);
    }
    for (unsigned i = 0; i < cluster->workers->len; i++)
        kill(g_array_index(cluster->workers, pid_t, i), SIGTERM);
    for (unsigned i = 0; i < cluster->workers->len; i++)
        process_reap(g_array_index(cluster->workers, pid_t, i), STOP_PATIENCE_MS);
    g_array_unref(cluster->workers);
    g_free(cluster->rpc_address);
    g_free(cluster->worker_address);
    g_free(cluster->base);
    g_strfreev(cluster->worker_environment);
    g_clear_pointer(&cluster->database, database_close);
    g_free(cluster);
}

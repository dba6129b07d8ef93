/* Gives a command a coordinator to talk to.
 *
 * Commands do their work through RPC, whether or not a cluster is running. They use the first of these:
 *
 * 1. The coordinators that TIDEMARK_URL names.
 * 2. A local coordinator that is up: the one whose address is in the home, or else one on the default port.
 * 3. A coordinator and workers of the command's own, which are child processes and end with it. */
#pragma once

#include "cli/client.h"
#include "cli/local/database.h"

/* The file in the home in which a coordinator that stays up leaves its RPC address. */
#define CLUSTER_ADDRESS_FILE "coordinator"

/* What a command asks of its cluster. */
typedef struct {
    /* Start a coordinator even if a local one is up. TIDEMARK_URL still comes first. */
    bool prefers_own;

    /* The rest applies only to a coordinator of the command's own. */
    bool may_create_database;
    int workers; /* how many to start beside it */

    /* HOST:PORT at which it is to serve RPC, if it is to stay up and keep schedules. With NULL it takes any free port,
     * and serves only this command. */
    const char *listen;
} ClusterNeeds;

typedef struct {
    Client *client;
    bool is_own; /* the command has started the coordinator itself */

    /* The rest is set only if `is_own` is. */
    Database *database;
    char *rpc_address;     /* a URL */
    pid_t coordinator_pid; /* 0 once the coordinator is known to have exited */
    GArray *worker_pids;   /* of pid_t */

    /* What a further worker is started with. */
    char *worker_address; /* HOST:PORT at which the coordinator takes workers */
    char *config_folder;
    char **worker_environment;
} Cluster;

/* Connects to a coordinator that is up, and starts nothing. If TIDEMARK_URL is set, it fails when those coordinators do
 * not answer or there is no token. Otherwise it returns NULL with no error when no coordinator is up. */
Cluster *cluster_find(const Home *home, GError **error);

/* Connects to a coordinator that is up, or else opens the database and starts one. It waits until that coordinator
 * listens, but not for the workers. On failure, it stops what it has started. */
Cluster *cluster_open(const Home *home, ClusterNeeds needs, GError **error);

/* Starts `count` further workers for a coordinator of the command's own. Fails if a process cannot be started. */
bool cluster_add_workers(Cluster *cluster, int count, GError **error);

/* Whether the command has started a coordinator of its own, and that has exited. Does not wait. */
bool cluster_has_died(Cluster *cluster);

/* Replaces each of the command's own workers that a signal has killed, since nobody else will. Does not wait. */
void cluster_revive_workers(Cluster *cluster);

/* Stops the processes that were started, waits for them, and frees `cluster`. The coordinator first cancels its runs,
 * and so gives back their leases. */
void cluster_close(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_close)

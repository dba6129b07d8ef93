/* The coordinator that a command talks to: one that is up, or else its own, with workers, for the moment. */
#pragma once

#include "cli/client.h"
#include "cli/local/database.h"

/* Where a coordinator that stays up leaves its RPC address, in TIDEMARK_HOME. */
#define CLUSTER_ADDRESS_FILE "coordinator"

typedef struct {
    bool prefers_own; /* over a local coordinator, though not over TIDEMARK_URL */
    bool may_create_database;
    int workers;        /* to start beside a coordinator of our own */
    const char *listen; /* where that is to serve RPC, if it is to stay up and keep schedules; else NULL */
} ClusterNeeds;

typedef struct {
    Client *client;
    bool is_own;
    char *rpc_address; /* of our own */

    Database *database;
    pid_t coordinator;
    GArray *workers;
    char *worker_address, *base;
    char **worker_environment;
} Cluster;

/* Returns NULL, and no error, if no coordinator is up and none has been named. */
Cluster *cluster_find(const Home *home, GError **error);

Cluster *cluster_open(const Home *home, ClusterNeeds needs, GError **error);

/* Starts further workers for a coordinator of our own. */
bool cluster_add_workers(Cluster *cluster, int count, GError **error);

/* Whether our own coordinator has exited. */
bool cluster_has_died(Cluster *cluster);

/* Replaces any of our own workers that was killed, since nobody else will. */
void cluster_revive_workers(Cluster *cluster);

/* Stops what it started. The coordinator first cancels its runs, and so gives back their leases. */
void cluster_close(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_close)

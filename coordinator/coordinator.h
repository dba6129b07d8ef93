/* A coordinator process. It takes RPC calls, holds the leases of runs, and hands their tasks to workers.
 *
 * It has one thread and one poll loop, over its workers, its HTTP clients and the stop signals. Each part does what it
 * can without waiting, each time round the loop. Only statements to Tidemark's database block. */
#pragma once

#include "common/base/error.h"

typedef struct {
    const char *database_url;

    /* Each of these may be a list while it is being rotated, as secret_split() takes it. */
    const char *token;       /* admits RPC clients */
    const char *cluster_key; /* admits workers */
    const char *secret_key;  /* seals the stored settings */

    const char *listen;          /* HOST:PORT for HTTP */
    const char *worker_listen;   /* HOST:PORT for workers */
    const char *tls_certificate; /* a path, or NULL for plain HTTP */
    const char *tls_key;         /* a path, or NULL for plain HTTP */
    bool private_network;        /* allows plain HTTP on an address that is not loopback */

    const GPtrArray *connector_specs; /* of ConnectorSpec */
    int lease_ms;                     /* the length of a lease, and also how long a worker may be silent */
    int drain_ms;                     /* how long it may take to finish its work once it is told to stop */

    /* It keeps schedules, does the background duties, and takes over the runs of other coordinators. */
    bool standing;

    /* One command has started it for itself. When it is stopped, it cancels its runs and does not hand them over. */
    bool owned;
} CoordinatorOptions;

typedef struct Coordinator Coordinator;

/* Connects to the database, migrates it, and begins to listen. Borrows `options` and all that they point to. `stop_fd`
 * is from process_catch_stop_signals().
 *
 * A coordinator that is owned waits a limited time for a database that is busy. Any other waits until it is stopped,
 * and also for a database that is down. */
Coordinator *coordinator_new(const CoordinatorOptions *options, int stop_fd, GError **error);
void coordinator_free(Coordinator *coordinator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coordinator, coordinator_free)

/* Where it listens, with the ports that it has taken. The first is a URL, and the second HOST:PORT. Both
 * are borrowed. */
const char *coordinator_rpc_address(const Coordinator *coordinator);
const char *coordinator_worker_address(const Coordinator *coordinator);

/* Serves until a stop signal comes, and then finishes or hands over its work. Fails if a newer release migrates the
 * schema. */
bool coordinator_serve(Coordinator *coordinator, GError **error);

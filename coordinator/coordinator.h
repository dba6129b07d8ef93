/* A coordinator process: one thread and one poll loop, over workers, RPC clients and signals. */
#pragma once

#include "common/base/error.h"

typedef struct {
    const char *database_url;
    const char *token, *cluster_key, *secret_key; /* each as secret_split() takes it */
    const char *listen;
    const char *worker_listen;
    const char *tls_certificate, *tls_key; /* paths, or NULL */
    const GPtrArray *connector_specs;      /* of ConnectorSpec */
    int lease_ms;                          /* also how long a worker may be silent */
    int drain_ms;
    bool private_network; /* allows plain HTTP off loopback */
    bool standing;        /* it keeps schedules, and takes over others' runs */
    bool owned;           /* by one command, so when it is stopped it cancels its runs and does not hand them over */
} CoordinatorOptions;

typedef struct Coordinator Coordinator;

/* Migrates and listens. Borrows `options` and all that they point to. `stop_fd` is from
 * process_catch_stop_signals(). One that is owned waits for a database that is busy, and any other also for
 * one that is down. */
Coordinator *coordinator_new(const CoordinatorOptions *options, int stop_fd, GError **error);
void coordinator_free(Coordinator *coordinator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coordinator, coordinator_free)

/* A URL, and HOST:PORT, with the ports that were taken. */
const char *coordinator_rpc_address(const Coordinator *coordinator);
const char *coordinator_worker_address(const Coordinator *coordinator);

/* Serves until it is stopped, and then drains. Fails if a newer release migrates the schema. */
bool coordinator_serve(Coordinator *coordinator, GError **error);

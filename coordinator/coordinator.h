/* A coordinator process: one thread and one poll loop, over workers, RPC clients and signals. */
#pragma once

#include "common/error.h"

typedef struct {
    const char *database_url;
    const char *token;
    const char *cluster_key;
    const char *secret_key;
    const char *listen;
    const char *worker_listen;
    const GPtrArray *connector_specs; /* of ConnectorSpec */
    int lease_ms;                     /* also how long a worker may be silent */
    bool private_network;             /* allows RPC off loopback */
    /* Serves one command: it takes over no other's runs, and cancels its own when it is stopped. */
    bool transient;
} CoordinatorOptions;

typedef struct Coordinator Coordinator;

/* Migrates and listens. Borrows `options` and all that they point to. */
Coordinator *coordinator_new(const CoordinatorOptions *options, GError **error);
void coordinator_free(Coordinator *coordinator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coordinator, coordinator_free)

/* HOST:PORT, with the ports that were taken. */
const char *coordinator_rpc_address(const Coordinator *coordinator);
const char *coordinator_worker_address(const Coordinator *coordinator);

/* Serves until `stop_fd`, from process_catch_stop_signals(), is readable. */
void coordinator_serve(Coordinator *coordinator, int stop_fd);

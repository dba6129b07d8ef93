/* The RPC methods: everything that the CLI, or anyone else with the token, can ask of a coordinator. */
#pragma once

#include "coordinator/roster.h"
#include "coordinator/rpc.h"

/* The context that each method is called with. */
typedef struct {
    Store *store;
    Fleet *fleet;
    Roster *roster;
    const GPtrArray *connector_specs;
    GQueue checks; /* calls of connection.check that have no answer yet */
} Services;

extern const RpcMethod METHODS[];

/* Passes waiting checks to workers, and fails those that have found none in time. */
void methods_serve(Services *services);

/* Fails every call that is still open. */
void methods_close(Services *services);

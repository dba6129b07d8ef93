/* The parts of a coordinator that its background duties and its RPC methods work with.
 *
 * coordinator.c makes and owns them all. It passes this struct to each duty, and to each HTTP route as its context. */
#pragma once

#include "coordinator/dispatch/one_off.h"
#include "coordinator/dispatch/streams.h"
#include "coordinator/run/active_runs.h"

typedef struct Services Services;

struct Services {
    Store *store;
    Fleet *fleet;
    ActiveRuns *active_runs;
    OneOffTasks *one_off_tasks;
    Streams *streams;
    const GPtrArray *connector_specs; /* of ConnectorSpec */

    /* The RPC calls that are waiting for a continuous run to end; see methods/turns.h. */
    GQueue waiting_calls;

    /* When subscriptions_serve() next asks the database what is due. */
    int64_t next_subscriptions_poll_ms;
    int64_t next_replication_slots_poll_ms; /* and when replication_slots_serve() does */
};

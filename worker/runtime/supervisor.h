/* A worker process: one thread that owns the sockets, and leaves all blocking work to its slots. */
#pragma once

#include "common/base/error.h"

typedef struct {
    char *const *coordinators; /* HOST:PORT each; ends with NULL */
    const char *cluster_key;   /* as secret_split() takes it */
    int slots;
    int drain_ms;
    const char *health_file; /* touched every second while a coordinator answers; may be NULL */
} SupervisorOptions;

/* Serves every coordinator until `stop_fd`, from process_catch_stop_signals(), is readable. Then it takes
 * no more tasks, and gives those in hand `drain_ms` to end. Fails only for an address that cannot be one: a
 * coordinator that is down is waited for. */
bool supervisor_serve(const SupervisorOptions *options, int stop_fd, GError **error);

/* The main process of a worker.
 *
 * The supervisor stands between coordinators (link.h) and slots (pool.h). It gives task requests to slots, passes their
 * reports and worker requests back, and sends heartbeats. It has one thread, which must never block, or its heartbeats
 * would stop and coordinators would give its tasks up. So all the work of a task is left to a slot. */
#pragma once

#include "common/base/error.h"

typedef struct {
    char *const *coordinators; /* the HOST:PORT of each; ends with NULL */
    const char *cluster_key;   /* one key, or several as secret_split() takes them */
    int slots;                 /* the most tasks that may run at once */
    int drain_ms;              /* how long running tasks get to end when the worker is told to stop */
    const char *health_file;   /* touched every second while any coordinator answers; may be NULL */
} SupervisorOptions;

/* Serves every coordinator until a signal arrives on `stop_fd`, which comes from process_catch_stop_signals(). Then it
 * drains: it takes no more tasks, and waits up to `drain_ms`, or until a second signal, for those in hand to end.
 *
 * Fails only for an address that is malformed. A coordinator that is down is waited for. */
bool supervisor_serve(const SupervisorOptions *options, int stop_fd, GError **error);

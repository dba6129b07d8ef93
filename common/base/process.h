/* Starts further copies of this program, and lets a poll loop hear the signals that ask a process to stop.
 *
 * A worker's slots are such copies, as is the cluster that a command starts for itself. Other people's programs are
 * started by worker/host/program.h. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* The descriptor under which a child finds the one that its parent passed to process_start(). */
enum { PROCESS_PASSED_FD = 3 };

/* Starts this program again, with `args`, which end with NULL, and with `environment`. The child gets `fd` as
 * PROCESS_PASSED_FD, unless `fd` is -1, and its standard output is discarded. It has a process group of its own, so
 * Ctrl-C reaches only the parent. It gets `orphan_signal` if the parent dies.
 *
 * Returns the child's id, or 0 if it could not be started. The caller must reap the child. */
pid_t process_start(const char *const *args, char **environment, int fd, int orphan_signal, GError **error);

/* Waits up to `patience_ms` for a child to end, kills it if it has not, and reaps it. Returns its wait status. */
int process_reap(pid_t pid, int patience_ms);

/* Keeps SIGINT, SIGTERM and SIGHUP from ending the process. From now on they only make the returned descriptor
 * readable. Call this before any thread starts, because a thread keeps the signal mask that it started with. */
int process_catch_stop_signals(void);

/* Lets the stop signals end the process again, by unblocking every signal. It is safe between fork and exec. */
void process_release_stop_signals(void);

/* Waits up to `timeout_ms` for a stop signal on the descriptor from process_catch_stop_signals(). Returns whether one
 * came. Each signal is reported once. */
bool process_stop_signalled(int fd, int timeout_ms);

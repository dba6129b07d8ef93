/* Starting further copies of this program, and hearing signals in a poll loop. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* Where a child finds the descriptor that its parent passed. */
enum { PROCESS_PASSED_FD = 3 };

/* Starts this program with `args`, which end with NULL, in `environment`, passing `fd` unless it is
 * -1. The child has a process group of its own, so Ctrl-C reaches only the parent, and it gets
 * `orphan_signal` if the parent dies. Returns its id, or 0. The caller reaps it. */
pid_t process_start(const char *const *args, char **environment, int fd, int orphan_signal, GError **error);

/* Waits up to `patience_ms` for a child to end, kills it if it has not, and reaps it. Returns its
 * wait status. */
int process_reap(pid_t pid, int patience_ms);

/* From now on, SIGINT, SIGTERM and SIGHUP only make the returned descriptor readable. Call it before
 * any thread starts. */
int process_catch_stop_signals(void);

/* Lets them end the process again. Safe between fork and exec. */
void process_release_stop_signals(void);

/* Takes one such signal, waiting up to `timeout_ms` for it. */
bool process_stop_signalled(int fd, int timeout_ms);

/* Following runs to their end: live progress on a terminal, then a one-line account of each. */
#pragma once

#include "cli/command.h"

/* Waits for the array of run ids. A run that ends in any state but `hoped_for` is reported as an error.
 * Ctrl-C cancels them all, and a second one stops waiting. */
bool watch_runs(Invocation *invocation, const json_t *ids, const char *hoped_for, GError **error);

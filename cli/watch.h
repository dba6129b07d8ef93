/* Waits for runs to end, on behalf of every command that starts or cancels one.
 *
 * It polls the coordinator. While runs are under way it shows their progress, and as each one ends it prints a short
 * report. A run may start others, such as the collections in its `then`, and those are waited for too. */
#pragma once

#include "cli/invocation.h"
#include "cli/output/run_summary.h"

/* Waits for the runs whose ids are in the array `run_ids`. With --json, it prints an array of their final descriptions
 * in place of the reports. The first Ctrl-C cancels the runs, and a second one stops waiting for them.
 *
 * A run that ends in any state but `expected_state`, or a verification that finds a difference, makes the exit status
 * show a failure. The function itself fails only if it could not wait to the end. */
bool watch_runs(Invocation *invocation, const json_t *run_ids, RunState expected_state, GError **error);

/* Does as watch_runs() for the runs of `sync`, and ends with one summary of them. `collections` is an array of the
 * names of all that were to be synced, followers included. */
bool watch_sync(Invocation *invocation, const json_t *run_ids, const json_t *collections, GError **error);

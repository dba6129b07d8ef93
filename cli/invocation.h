/* What a command works with: its options, the file, the cluster, and the way it reports. */
#pragma once

#include "cli/document.h"
#include "cli/local/cluster.h"
#include "cli/output/print.h"
#include "common/base/json.h"
#include "common/config/setting.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_LEASE_HELD = 3 };

/* One use of a command. It owns all of this, and frees it after the command returns. */
typedef struct {
    json_t *options; /* parsed, with defaults */
    json_t *args;
    Home *home;
    int stop_fd;        /* see process_catch_stop_signals() */
    Document *document; /* once the command has loaded the file */
    Cluster *cluster;   /* once the command has needed one */
    int status;
} Invocation;

/* Prints an error, with its place in the file if it has one, and makes the exit status show it. */
void invocation_report(Invocation *invocation, const char *subject, const GError *error);

/* Makes the setting of an error from a collection's task a path in the file. Always false. */
bool fail_in_collection(GError **error, const char *collection);
/* Fails if Ctrl-C has come. Starting up takes long enough for that, and is not cut short by it. */
bool invocation_may_go_on(const Invocation *invocation, GError **error);

/* Prints rows as a table, or with --json as JSON. */
void invocation_print(const Invocation *invocation, const PrintColumn *columns, const json_t *rows);

/* Lets this process run and read what the file's own workers could. */
void invocation_enter_premises(const Invocation *invocation);

/* The result of connector.list. NULL, with no error, if no coordinator is up. */
json_t *invocation_ask_for_connectors(const Invocation *invocation, GError **error);

/* Loads and checks the file, or just the one `connection` in it, and returns what config_parse() made of that. */
json_t *invocation_load_file(Invocation *invocation, const char *connection, GError **error);

/* Finds or starts a cluster, unless it has one. One that is to do work is not handed over after a Ctrl-C. */
bool invocation_open_cluster(Invocation *invocation, ClusterNeeds needs, GError **error);

/* Calls a method, and takes over `params`. Opens a cluster with no workers of its own if there is none yet.
 * Waits out a failover, or a restart of the database, for up to two minutes. */
json_t *invocation_call(Invocation *invocation, const char *method, json_t *params, GError **error);

/* Opens a cluster with a worker, for the collection `name` as the file has it, or else as it is stored. Returns the
 * parameters that say so. */
json_t *invocation_address(Invocation *invocation, const char *name, GError **error);

/* The names of the stored collections that the array `patterns` selects. */
json_t *invocation_select(Invocation *invocation, const json_t *patterns, GError **error);
/* The same, but a glob leaves out backfills, which their feeds run. */
json_t *invocation_select_to_run(Invocation *invocation, const json_t *patterns, GError **error);

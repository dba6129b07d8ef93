/* One use of a command, and the services that most commands need.
 *
 * command_execute() makes the Invocation and passes it to the command's function. That function typically loads the
 * configuration file, opens a cluster, calls RPC methods on it and prints their results. The file and the cluster stay
 * in the Invocation, and command_execute() releases them after the command returns.
 *
 * Unless a function says otherwise, the caller owns the JSON that it returns, and NULL or false comes with an error. */
#pragma once

#include "cli/document.h"
#include "cli/local/cluster.h"
#include "cli/output/print.h"
#include "common/base/json.h"
#include "common/config/setting.h"

/* The program's exit statuses, beside EXIT_SUCCESS. */
enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,      /* an argument or a setting is wrong */
    EXIT_LEASE_HELD = 3, /* the collection is running elsewhere */
};

typedef struct {
    json_t *options;    /* an object of typed values by the options' names, with defaults filled in */
    json_t *args;       /* an array of the arguments that are not options */
    Home *home;         /* the folder of local state */
    int stop_fd;        /* readable after Ctrl-C; see process_catch_stop_signals() */
    Document *document; /* NULL until the command has loaded the configuration file */
    Cluster *cluster;   /* NULL until the command has needed one */
    int status;         /* the exit status so far */
} Invocation;

/* The argument at `index`, counting from 0 and leaving out options. Borrowed; NULL if there are not so many. */
const char *invocation_arg(const Invocation *invocation, size_t index);

/* Copies the value of the option `name` to the member of that name in `params`, if the option has a value. */
void invocation_copy_option(const Invocation *invocation, const char *name, json_t *params);

/* Whether --json was given. */
bool invocation_wants_json(const Invocation *invocation);

/* Prints an array of objects as a table, or with --json as it is. */
void invocation_print(const Invocation *invocation, const PrintColumn *columns, const json_t *rows);

/* Prints an error on standard error, with secrets redacted, and makes the exit status show it. An error about a setting
 * gets that setting's line in the file. `subject` says what failed, and may be NULL.
 *
 * A command calls this for an error that does not stop it. command_execute() reports the error that does. */
void invocation_report(Invocation *invocation, const char *subject, const GError *error);

/* Completes the path of the setting that a collection's task failed on, so that it can be found in the file:
 * "into.table" becomes "collections.orders.into.table". Leaves other errors alone. Always returns false. */
bool fail_in_collection(GError **error, const char *collection);

/* Fails if Ctrl-C has been pressed. Starting a database or a coordinator takes a while and is not cut short by Ctrl-C,
 * so a command asks this afterwards, before it begins any work. */
bool invocation_check_not_interrupted(const Invocation *invocation, GError **error);

/* Lets this process run the programs and read the files that a worker started for this configuration file could. See
 * worker/host/allowed_paths.h. */
void invocation_allow_local_paths(const Invocation *invocation);

/* Asks a coordinator that is already up for its workers' connectors, and returns the result of connector.list. Returns
 * NULL with no error if none is up. */
json_t *invocation_ask_for_connectors(const Invocation *invocation, GError **error);

/* Loads the configuration file into `invocation->document`, checks it, and returns what config_parse() made of it. If
 * `connection` is not NULL, all of the file but that connection is ignored. */
json_t *invocation_load_file(Invocation *invocation, const char *connection, GError **error);

/* Sets `invocation->cluster` to a cluster that is up, or starts one. Keeps a cluster that is already set. If `needs`
 * shows that the cluster is for doing work, this also fails when Ctrl-C has been pressed meanwhile. */
bool invocation_open_cluster(Invocation *invocation, ClusterNeeds needs, GError **error);

/* Calls an RPC method, and returns its result. Takes over `params`. If the invocation has no cluster yet, it opens one
 * with no workers of its own.
 *
 * It waits out a failover, or a restart of the database, by calling again for up to two minutes. So the method must be
 * safe to repeat. */
json_t *invocation_call(Invocation *invocation, const char *method, json_t *params, GError **error);

/* Prepares for a method that works on one collection at once, outside any run. Opens a cluster with a worker, and
 * returns the parameters that identify the collection `name`. If the configuration file has that collection, the
 * parameters carry the file, so it need not have been applied. Otherwise the stored collection is meant. */
json_t *invocation_open_collection(Invocation *invocation, const char *name, GError **error);

/* tidemark verify: compares collections' tables with their sources. Each comparison is a run, so the command starts
 * them and then waits as for any other run. cli/output/verify_report.c prints the findings. */
#include "cli/commands/commands.h"
#include "cli/selection.h"
#include "cli/watch.h"

/* Starts the verification of one collection, and returns the method's result, {run}. */
static json_t *start_verification(Invocation *invocation, const char *collection, GError **error)
{
    /* With an id, a call that is made again gives the same run, and starts no second one. */
    g_autofree char *request_id = g_uuid_string_random();

    json_t *params = json_pack("{ss ss}", "collection", collection, "id", request_id);
    invocation_copy_option(invocation, "limit", params);
    return invocation_call(invocation, "collection.verify", params, error);
}

static bool execute_verify(Invocation *invocation, GError **error)
{
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error))
        return false;
    json_auto_t *names = selection_of_stored(invocation, invocation->args, error);
    if (!names)
        return false;

    /* A collection that cannot be verified does not hold the others back. */
    json_auto_t *run_ids = json_array();
    json_each (name, names) {
        g_autoptr(GError) problem = NULL;
        json_auto_t *started = start_verification(invocation, json_string_value(name), &problem);
        if (started)
            json_array_append(run_ids, json_get(started, "run"));
        else
            invocation_report(invocation, NULL, problem);
    }

    return watch_runs(invocation, run_ids, RUN_STATE_SUCCEEDED, error);
}

static const Setting VERIFY_OPTIONS[] = {
    OPTION_FILE,
    {.name = "limit",
     .type = SETTING_INTEGER,
     .default_value = "100",
     .max = 10000,
     .help = "The most keys to list for a table."},
    OPTION_JSON,
    {},
};

const Command VERIFY_COMMAND = {
    .name = "verify",
    .usage = "COLLECTION…",
    .help = "Compares the tables with the source, lists the keys that differ, and fails on a real difference.",
    .options = VERIFY_OPTIONS,
    .min_args = 1,
    .max_args = ARGS_UNLIMITED,
    .run = execute_verify,
};

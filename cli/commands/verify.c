/* tidemark verify. */
#include "cli/commands/commands.h"
#include "cli/output/progress.h"

static bool verify(Invocation *invocation, GError **error)
{
    json_auto_t *names = invocation_open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error)
                             ? invocation_select(invocation, invocation->args, error)
                             : NULL;
    json_auto_t *ids = json_array();
    json_each (name, names) {
        g_autofree char *id = g_uuid_string_random();
        g_autoptr(GError) problem = NULL;
        json_auto_t *started = invocation_call(
            invocation, "collection.verify",
            json_pack("{sO ss sO}", "collection", name, "id", id, "limit", json_get(invocation->options, "limit")),
            &problem);
        if (json_array_append(ids, json_get(started, "run")) != 0)
            invocation_report(invocation, NULL, problem);
    }
    return names && watch_runs(invocation, ids, "succeeded", error);
}

const Command VERIFY_COMMAND = {
    .name = "verify",
    .usage = "COLLECTION…",
    .help = "Compares the tables with the source, lists the keys that differ, and fails on a real difference.",
    .options = OPTIONS(
        OPTION_FILE,
        {"limit", SETTING_INTEGER, .default_value = "100", .max = 10000, .help = "The most keys to list for a table."},
        OPTION_JSON),
    .min_args = 1,
    .max_args = -1,
    .run = verify,
};

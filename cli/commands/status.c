/* The commands that say what is going on. */
#include "cli/commands/commands.h"

static const PrintColumn STATUS_COLUMNS[] = {
    {"COLLECTION", "collection", CELL_TEXT},
    {"RUN", "run_id", CELL_TEXT},
    {"STATE", "state", CELL_TEXT},
    {"COMPLETE TO", "complete_to", CELL_TIME},
    {"LAST DATA", "last_data_at", CELL_TIME},
    {"STALE", "stale", CELL_TEXT},
    {"DELETES", "deletes", CELL_TEXT},
    {"NEXT RUN", "next_run_at", CELL_TIME},
    {"LAST ERROR", "last_error", CELL_TEXT},
    {},
};

static const PrintColumn RUN_COLUMNS[] = {
    {"RUN", "run", CELL_TEXT},
    {"COLLECTION", "collection", CELL_TEXT},
    {"STATE", "state", CELL_TEXT},
    {"STARTED", "created_at", CELL_TIME},
    {"TOOK", "elapsed_ms", CELL_DURATION},
    {"READ", "rows_read", CELL_COUNT},
    {"WRITTEN", "rows_written", CELL_COUNT},
    {"DELETED", "rows_deleted", CELL_COUNT},
    {"ERROR", "error", CELL_TEXT},
    {},
};

static const PrintColumn WORKER_COLUMNS[] = {
    {"WORKER", "worker", CELL_TEXT},    {"STATE", "state", CELL_TEXT},     {"SLOTS", "slots", CELL_COUNT},
    {"RUNNING", "running", CELL_COUNT}, {"VERSION", "version", CELL_TEXT}, {},
};

static bool status(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    if (!listed)
        return false;
    const json_t *collections = json_get(listed, "collections");
    json_each (collection, json_flag(invocation->options, "json") ? NULL : collections) {
        if (json_flag(collection, "paused"))
            json_object_set_new(
                collection, "next_run_at",
                json_string(json_text_is(collection, "paused_for", "operator") ? "paused" : "paused for credentials"));
        if (json_get(collection, "throttled_until") && json_text_is(collection, "state", "running"))
            json_object_set_new(collection, "state",
                                json_sprintf("throttled until %.19sZ", json_text(collection, "throttled_until")));
    }
    invocation_print(invocation, STATUS_COLUMNS, collections);

    json_auto_t *unwell = json_array();
    json_each (collection, collections)
        if (json_get(collection, "last_error") || json_flag(collection, "stale"))
            json_array_append(unwell, json_get(collection, "collection"));
    g_autofree char *names = json_join(unwell, ", ");
    return !json_flag(invocation->options, "check") || !*names ||
           fail(error, ERROR_PERMANENT, "failing or stale: %s", names);
}

const Command STATUS_COMMAND = {
    .name = "status",
    .help = "Shows each collection's latest run, and how fresh its data is.",
    .options = OPTIONS(OPTION_FILE, {"check", SETTING_BOOLEAN, .help = "Fail if any collection is failing or stale."},
                       OPTION_JSON),
    .run = status,
};

static bool runs(Invocation *invocation, GError **error)
{
    json_auto_t *names =
        json_array_size(invocation->args) ? invocation_select(invocation, invocation->args, error) : NULL;
    if (*error)
        return false;
    json_auto_t *listed = invocation_call(
        invocation, "run.list",
        json_pack("{sO* sO}", "collection", names, "limit", json_get(invocation->options, "limit")), error);
    json_each (run, json_flag(invocation->options, "json") ? NULL : json_get(listed, "runs"))
        if (json_get(run, "verification"))
            json_object_set_new(run, "state", json_sprintf("%s (verify)", json_text(run, "state")));
    if (listed)
        invocation_print(invocation, RUN_COLUMNS, json_get(listed, "runs"));
    return listed != NULL;
}

const Command RUNS_COMMAND = {
    .name = "runs",
    .usage = "[COLLECTION…]",
    .help = "Lists runs, newest first.",
    .options = OPTIONS(OPTION_FILE, OPTION_LIMIT, OPTION_JSON),
    .max_args = -1,
    .run = runs,
};

static bool workers(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "worker.list", json_object(), error);
    if (listed)
        invocation_print(invocation, WORKER_COLUMNS, json_get(listed, "workers"));
    return listed != NULL;
}

const Command WORKERS_COMMAND = {
    .name = "workers",
    .help = "Lists the workers, and how busy they are.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .run = workers,
};

/* tidemark status, runs and workers: the commands that say what is going on.
 *
 * Each prints the result of one RPC method. With --json the result is printed as it came. For a table, a few cells are
 * first reworded, to show facts that have no column of their own. */
#include "cli/commands/commands.h"
#include "cli/output/humanize.h"
#include "cli/selection.h"

static const PrintColumn STATUS_COLUMNS[] = {
    {.heading = "COLLECTION", .key = "collection"},
    {.heading = "RUN", .key = "run_id"},
    {.heading = "STATE", .key = "state"},
    {.heading = "COMPLETE TO", .key = "complete_to", .kind = CELL_TIME},
    {.heading = "LAST DATA", .key = "last_data_at", .kind = CELL_TIME},
    {.heading = "STALE", .key = "stale"},
    {.heading = "DELETES", .key = "deletes"},
    {.heading = "NEXT RUN", .key = "next_run_at", .kind = CELL_TIME},
    {.heading = "LAST ERROR", .key = "last_error"},
    {},
};

static const PrintColumn RUN_COLUMNS[] = {
    {.heading = "RUN", .key = "run"},
    {.heading = "COLLECTION", .key = "collection"},
    {.heading = "STATE", .key = "state"},
    {.heading = "STARTED", .key = "created_at", .kind = CELL_TIME},
    {.heading = "TOOK", .key = "elapsed_ms", .kind = CELL_DURATION},
    {.heading = "READ", .key = "rows_read", .kind = CELL_COUNT},
    {.heading = "WRITTEN", .key = "rows_written", .kind = CELL_COUNT},
    {.heading = "DELETED", .key = "rows_deleted", .kind = CELL_COUNT},
    {.heading = "ERROR", .key = "error"},
    {},
};

static const PrintColumn WORKER_COLUMNS[] = {
    {.heading = "WORKER", .key = "worker"},
    {.heading = "STATE", .key = "state"},
    {.heading = "SLOTS", .key = "slots", .kind = CELL_COUNT},
    {.heading = "RUNNING", .key = "running", .kind = CELL_COUNT},
    {.heading = "VERSION", .key = "version"},
    {},
};

/* Changes a collection's status in place for the table. A pause is shown in place of the time of the next run, and a
 * rate limit in place of the state "running". */
static void reword_status_for_table(json_t *collection)
{
    if (json_flag(collection, "paused")) {
        /* Tidemark itself pauses a collection only when its credentials are refused. */
        bool is_by_operator = json_text_is(collection, "paused_for", "operator");
        const char *pause = is_by_operator ? "paused" : "paused for credentials";
        json_object_set_new(collection, "next_run_at", json_string(pause));
    }

    const char *throttled_until = json_text(collection, "throttled_until");
    if (throttled_until && json_text_is(collection, "state", "running")) {
        g_autofree char *until = humanize_utc_time(throttled_until);
        json_object_set_new(collection, "state", json_sprintf("throttled until %s", until));
    }
}

/* Fails, with their names, if any in the array `collections` has an error from its last run or has stale data. */
static bool check_all_healthy(const json_t *collections, GError **error)
{
    json_auto_t *unhealthy = json_array();
    json_each (collection, collections)
        if (json_get(collection, "last_error") || json_flag(collection, "stale"))
            json_array_append(unhealthy, json_get(collection, "collection"));

    if (json_array_size(unhealthy) == 0)
        return true;

    g_autofree char *names = json_join(unhealthy, ", ");
    return fail(error, ERROR_PERMANENT, "failing or stale: %s", names);
}

static bool execute_status(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    if (!listed)
        return false;

    const json_t *collections = json_get(listed, "collections");
    if (!invocation_wants_json(invocation))
        json_each (collection, collections)
            reword_status_for_table(collection);
    invocation_print(invocation, STATUS_COLUMNS, collections);

    if (json_flag(invocation->options, "check"))
        return check_all_healthy(collections, error);
    return true;
}

static const Setting STATUS_OPTIONS[] = {
    OPTION_FILE,
    {.name = "check", .type = SETTING_BOOLEAN, .help = "Fail if any collection is failing or stale."},
    OPTION_JSON,
    {},
};

const Command STATUS_COMMAND = {
    .name = "status",
    .help = "Shows each collection's latest run, and how fresh its data is.",
    .options = STATUS_OPTIONS,
    .run = execute_status,
};

/* Changes a run's description in place for the table, so that a verification is not taken for a load. */
static void reword_run_for_table(json_t *run)
{
    if (json_get(run, "verification"))
        json_object_set_new(run, "state", json_sprintf("%s (verify)", json_text(run, "state")));
}

/* Returns the parameters of run.list. Without arguments they name no collection, which asks for the runs of all. */
static json_t *build_run_list_params(Invocation *invocation, GError **error)
{
    json_auto_t *params = json_object();
    if (json_array_size(invocation->args) > 0) {
        json_t *names = selection_of_stored(invocation, invocation->args, error);
        if (!names)
            return NULL;
        json_object_set_new(params, "collection", names);
    }

    invocation_copy_option(invocation, "limit", params);
    return g_steal_pointer(&params);
}

static bool execute_runs(Invocation *invocation, GError **error)
{
    json_t *params = build_run_list_params(invocation, error);
    if (!params)
        return false;
    json_auto_t *listed = invocation_call(invocation, "run.list", params, error);
    if (!listed)
        return false;

    const json_t *runs = json_get(listed, "runs");
    if (!invocation_wants_json(invocation))
        json_each (run, runs)
            reword_run_for_table(run);
    invocation_print(invocation, RUN_COLUMNS, runs);
    return true;
}

const Command RUNS_COMMAND = {
    .name = "runs",
    .usage = "[COLLECTION…]",
    .help = "Lists runs, newest first.",
    .options = OPTIONS(OPTION_FILE, OPTION_LIMIT, OPTION_JSON),
    .max_args = ARGS_UNLIMITED,
    .run = execute_runs,
};

static bool execute_workers(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "worker.list", json_object(), error);
    if (!listed)
        return false;

    invocation_print(invocation, WORKER_COLUMNS, json_get(listed, "workers"));
    return true;
}

const Command WORKERS_COMMAND = {
    .name = "workers",
    .help = "Lists the workers, and how busy they are.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .run = execute_workers,
};

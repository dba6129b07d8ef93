/* tidemark status, runs, workers and replication-slots: the commands that say what is going on.
 *
 * Each prints the result of one RPC method. With --json the result is printed as it came. For a table, a few cells are
 * first reworded, to show facts that have no column of their own. */
#include "cli/commands/commands.h"
#include "cli/output/humanize.h"
#include "cli/replication_slots.h"
#include "cli/selection.h"

/* How many of a set's tables are shown beneath it because they need attention, unless the set is named. */
enum { MAX_TROUBLED_TABLES = 10 };

static const PrintColumn STATUS_COLUMNS[] = {
    {.heading = "COLLECTION", .key = "collection"},
    {.heading = "RUN", .key = "run_id"},
    {.heading = "STATE", .key = "state"},
    {.heading = "COMPLETE TO", .key = "complete_to", .kind = CELL_TIME},
    {.heading = "LAG", .key = "lag_ms", .kind = CELL_DURATION},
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

static const PrintColumn REPLICATION_SLOT_COLUMNS[] = {
    {.heading = "REPLICATION SLOT", .key = "name"},
    {.heading = "COLLECTION", .key = "collection"},
    {.heading = "SOURCE", .key = "source"},
    {.heading = "LOG HELD", .key = "held_bytes", .kind = CELL_BYTES},
    {.heading = "NOT LANDED", .key = "pending_bytes", .kind = CELL_BYTES},
    {.heading = "LIMIT", .key = "limit_bytes", .kind = CELL_BYTES},
    {.heading = "MEASURED", .key = "checked_at", .kind = CELL_TIME},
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
    const json_t *lag_seconds = json_get(collection, "lag_seconds");
    if (lag_seconds)
        json_object_set_new(collection, "lag_ms", json_integer((int64_t)(json_number_value(lag_seconds) * SECOND_MS)));

    if (json_text_is(collection, "schedule", "continuous"))
        json_object_set_new(collection, "next_run_at", json_string("continuous"));

    if (json_flag(collection, "paused")) {
        /* Tidemark itself pauses a collection only when its credentials are refused. */
        bool is_by_operator = json_text_is(collection, "paused_for", "operator");
        const char *pause = is_by_operator ? "paused" : "paused for credentials";
        json_object_set_new(collection, "next_run_at", json_string(pause));
    }

    if (json_get(collection, "gone_at"))
        json_object_set_new(collection, "state", json_string("gone"));

    const char *throttled_until = json_text(collection, "throttled_until");
    if (throttled_until && json_text_is(collection, "state", "running")) {
        g_autofree char *until = humanize_utc_time(throttled_until);
        json_object_set_new(collection, "state", json_sprintf("throttled until %s", until));
    }
}

/* Whether there is something to say about a table that the row of its set does not say. */
static bool stands_out(const json_t *table, const json_t *set)
{
    const char *last_error = json_text(table, "last_error");
    if (last_error && !json_text_is(set, "last_error", last_error))
        return true;
    if (json_flag(table, "stale") && !json_flag(set, "stale"))
        return true;
    return json_get(table, "gone_at") || json_flag(table, "paused");
}

/* Returns a new array with the status of each collection in the array `names`, each followed by those of its tables.
 * Without `wants_all_tables`, only by the tables that stand out. `stored` has the statuses of all collections. */
static json_t *choose_statuses(const json_t *stored, const json_t *names, bool wants_all_tables)
{
    json_t *chosen = json_array();
    json_each (collection, stored) {
        const char *name = json_text(collection, "collection");
        if (!json_has_text(names, name))
            continue;

        json_array_append(chosen, collection);
        json_each (table, stored)
            if (json_text_is(table, "table_set", name) && (wants_all_tables || stands_out(table, collection)))
                json_array_append(chosen, table);
    }
    return chosen;
}

/* Prints the statuses that choose_statuses() has given, with at most `max_tables` of its tables beneath each set. */
static void print_statuses(const json_t *statuses, size_t max_tables)
{
    json_auto_t *rows = json_array();
    const char *set = "";
    size_t tables_beneath = 0;
    json_each (status, statuses) {
        const char *name = json_text(status, "collection");
        json_auto_t *row = json_copy(status);
        reword_status_for_table(row);

        if (!json_text_is(status, "table_set", set)) {
            set = name;
            tables_beneath = 0;
            if (json_get(status, "tables")) {
                g_autofree char *tables = humanize_count_of(json_int(status, "tables"), "table");
                json_object_set_new(row, "collection", json_sprintf("%s (%s)", name, tables));
            }
            json_array_append(rows, row);
        } else if (++tables_beneath <= max_tables) {
            json_object_set_new(row, "collection", json_sprintf("  %s", name));
            json_array_append(rows, row);
        } else if (tables_beneath == max_tables + 1) {
            json_array_append_new(rows, json_pack("{so}", "collection", json_sprintf("  more: status %s", set)));
        }
    }
    print_table(STATUS_COLUMNS, rows);
}

/* Fails, with their names, if any in the array `collections` has an error from its last run or has stale data. A set's
 * name stands for its tables. */
static bool check_all_healthy(const json_t *collections, GError **error)
{
    json_auto_t *unhealthy = json_array();
    json_each (collection, collections) {
        const char *set = json_text(collection, "table_set");
        bool is_unhealthy = json_get(collection, "last_error") || json_flag(collection, "stale");
        if (is_unhealthy && !(set && json_has_text(unhealthy, set)))
            json_array_append(unhealthy, json_get(collection, "collection"));
    }

    if (json_array_size(unhealthy) == 0)
        return true;

    g_autofree char *names = json_join(unhealthy, ", ");
    return fail(error, ERROR_PERMANENT, "failing or stale: %s", names);
}

/* Returns a new array of the slots of the collections in `names`, and of those whose collections are gone. */
static json_t *choose_slots(const json_t *slots, const Names *names)
{
    json_t *chosen = json_array();
    json_each (slot, slots)
        if (!json_get(slot, "collection") || json_has_text(names, json_text(slot, "collection")))
            json_array_append(chosen, slot);
    return chosen;
}

/* Fails, with its name, if any in the array `slots` has a warning. */
static bool check_slots_healthy(const json_t *slots, GError **error)
{
    json_each (slot, slots)
        if (json_get(slot, "warning"))
            return fail(error, ERROR_PERMANENT, "the replication slot %s needs attention", json_text(slot, "name"));
    return true;
}

static bool execute_status(Invocation *invocation, GError **error)
{
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = 0}, error))
        return false;
    json_auto_t *all_slots = replication_slots_list_fresh(invocation, error);
    if (!all_slots)
        return false;
    json_auto_t *listed = invocation_call(invocation, "collection.list", json_object(), error);
    if (!listed)
        return false;

    const json_t *stored = json_get(listed, "collections");
    json_auto_t *names = selection_among(stored, invocation->args, error);
    if (!names)
        return false;

    bool wants_all_tables = json_array_size(invocation->args) > 0 || invocation_wants_json(invocation);
    json_auto_t *collections = choose_statuses(stored, names, wants_all_tables);
    if (invocation_wants_json(invocation))
        print_json(collections);
    else
        print_statuses(collections, wants_all_tables ? SIZE_MAX : MAX_TROUBLED_TABLES);

    json_auto_t *slots = choose_slots(all_slots, names);
    if (json_array_size(slots) > 0 && !invocation_wants_json(invocation)) {
        putchar('\n');
        print_table(REPLICATION_SLOT_COLUMNS, slots);
    }
    json_each (slot, slots)
        replication_slots_warn(slot);

    if (!json_flag(invocation->options, "check"))
        return true;
    if (!check_all_healthy(collections, error))
        return false;
    return check_slots_healthy(slots, error);
}

static const Setting STATUS_OPTIONS[] = {
    OPTION_FILE,
    {.name = "check",
     .type = SETTING_BOOLEAN,
     .help = "Fail if any collection is failing or stale, or a replication slot has a warning."},
    OPTION_JSON,
    {},
};

const Command STATUS_COMMAND = {
    .name = "status",
    .usage = "[COLLECTION…]",
    .help = "Shows each collection's latest run, and how fresh its data is. Name a table set to see all its tables.",
    .options = STATUS_OPTIONS,
    .max_args = ARGS_UNLIMITED,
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
    if (!invocation_wants_json(invocation))
        json_object_set_new(params, "brief", json_true());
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

static bool forget_replication_slot(Invocation *invocation, const char *name, GError **error)
{
    json_auto_t *result =
        invocation_call(invocation, "replication_slot.forget", json_pack("{ss}", "name", name), error);
    if (!result)
        return false;
    if (!json_flag(result, "forgotten"))
        return fail(error, ERROR_CONFIG,
                    "no abandoned replication slot is called \"%s\". List them with tidemark replication-slots", name);
    return true;
}

static bool execute_replication_slots(Invocation *invocation, GError **error)
{
    const char *to_forget = json_text(invocation->options, "forget");
    if (to_forget)
        return forget_replication_slot(invocation, to_forget, error);

    json_auto_t *slots = replication_slots_measure(invocation, error);
    if (!slots)
        return false;

    invocation_print(invocation, REPLICATION_SLOT_COLUMNS, slots);
    json_each (slot, slots)
        replication_slots_warn(slot);
    return true;
}

const Command REPLICATION_SLOTS_COMMAND = {
    .name = "replication-slots",
    .help = "Measures the log that `watermark: log` holds at each source, and drops the slots that are no longer used.",
    .options = OPTIONS(OPTION_FILE,
                       {"forget", SETTING_TEXT, .help = "Stop trying to drop this slot, because its source is gone."},
                       OPTION_JSON),
    .run = execute_replication_slots,
};

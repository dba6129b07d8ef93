/* tidemark run, retry and cancel: the commands that start, resume and stop runs of stored collections. */
#include "cli/commands/commands.h"
#include "cli/launch.h"
#include "cli/selection.h"
#include "cli/watch.h"

/* clang-format off */
#define OPTION_WAIT {.name = "wait", .type = SETTING_BOOLEAN, \
                     .help = "Wait for the outcome. Implied where no coordinator is up."}
/* clang-format on */

/* Prints each id in the array `run_ids` on a line of its own, or with --json an array of {run}. */
static void print_run_ids(const Invocation *invocation, const json_t *run_ids)
{
    if (invocation_wants_json(invocation)) {
        json_auto_t *runs = json_array();
        json_each (id, run_ids)
            json_array_append_new(runs, json_pack("{sO}", "run", id));
        print_json(runs);
        return;
    }

    json_each (id, run_ids)
        printf("%lld\n", json_integer_value(id));
}

/* Waits for runs that have just been started, if --wait says so, and otherwise only prints their ids. A coordinator of
 * the command's own ends with the command, so its runs are always waited for. */
static bool wait_or_print_ids(Invocation *invocation, const json_t *run_ids, GError **error)
{
    if (json_flag(invocation->options, "wait") || invocation->cluster->is_own)
        return watch_runs(invocation, run_ids, RUN_STATE_SUCCEEDED, error);

    print_run_ids(invocation, run_ids);
    return true;
}

static bool execute_run(Invocation *invocation, GError **error)
{
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error))
        return false;
    json_auto_t *names = selection_of_stored_to_run(invocation, invocation->args, error);
    if (!names)
        return false;

    json_auto_t *run_ids = launch_runs(invocation, names);
    return wait_or_print_ids(invocation, run_ids, error);
}

static const Setting RUN_OPTIONS[] = {
    OPTION_FILE,
    OPTION_WAIT,
    OPTION_FULL,
    {.name = "from", .type = SETTING_TEXT, .help = "Read only from this watermark on, and leave the checkpoint alone."},
    {.name = "to", .type = SETTING_TEXT, .help = "Read only up to this watermark, and leave the checkpoint alone."},
    {.name = "column", .type = SETTING_TEXT, .help = "The column that --from and --to are about, as under xmin."},
    {.name = "id", .type = SETTING_TEXT, .help = "Your own name for the run. The same one attaches to the same run."},
    OPTION_ALLOW_SHRINK,
    OPTION_JSON,
    {},
};

const Command RUN_COMMAND = {
    .name = "run",
    .usage = "COLLECTION…",
    .help = "Starts runs of stored collections, and prints their ids.",
    .options = RUN_OPTIONS,
    .min_args = 1,
    .max_args = ARGS_UNLIMITED,
    .run = execute_run,
};

static bool parse_run_id(const char *text, int64_t *id, GError **error)
{
    if (!g_ascii_string_to_signed(text, 10, 1, INT64_MAX, id, NULL))
        return fail(error, ERROR_CONFIG, "\"%s\" is not a run's number. List them with tidemark runs", text);
    return true;
}

/* Calls `method` on the run that the command's argument names. `other_params` are the parameters beside the run, and
 * are borrowed. Returns a new array with that run's id, ready for watch_runs(). */
static json_t *call_on_named_run(Invocation *invocation, const char *method, json_t *other_params, GError **error)
{
    int64_t id = 0;
    if (!parse_run_id(invocation_arg(invocation, 0), &id, error))
        return NULL;

    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error))
        return NULL;

    json_t *params = json_copy(other_params);
    json_object_set_new(params, "run", json_integer(id));
    json_auto_t *result = invocation_call(invocation, method, params, error);
    if (!result)
        return NULL;

    return json_pack("[I]", (json_int_t)id);
}

static bool execute_retry(Invocation *invocation, GError **error)
{
    json_auto_t *params = json_pack("{sb}", "allow_shrink", json_flag(invocation->options, "allow-shrink"));
    json_auto_t *run_ids = call_on_named_run(invocation, "run.retry", params, error);
    if (!run_ids)
        return false;

    return wait_or_print_ids(invocation, run_ids, error);
}

const Command RETRY_COMMAND = {
    .name = "retry",
    .usage = "RUN",
    .help = "Resumes a failed or cancelled run, reading only its unfinished batches.",
    .options = OPTIONS(OPTION_FILE, OPTION_WAIT, OPTION_ALLOW_SHRINK, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = execute_retry,
};

static bool execute_cancel(Invocation *invocation, GError **error)
{
    json_auto_t *no_params = json_object();
    json_auto_t *run_ids = call_on_named_run(invocation, "run.cancel", no_params, error);
    if (!run_ids)
        return false;

    return watch_runs(invocation, run_ids, RUN_STATE_CANCELLED, error);
}

const Command CANCEL_COMMAND = {
    .name = "cancel",
    .usage = "RUN",
    .help = "Stops a run, and waits until it has. Fails if the run ended in another way first.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = execute_cancel,
};

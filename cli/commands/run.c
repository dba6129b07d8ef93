/* The commands that start, resume and stop runs. */

#include "cli/commands/commands.h"
#include "cli/output/progress.h"

/* clang-format off */
#define OPTION_WAIT {"wait", SETTING_BOOLEAN, .help = "Wait for the outcome. Implied where no coordinator is up."}
/* clang-format on */

/* A coordinator of our own ends with us, so its runs are always waited for. */
static bool see_through(Invocation *invocation, const json_t *ids, bool waits, GError **error)
{
    if (waits || invocation->cluster->is_own)
        return watch_runs(invocation, ids, "succeeded", error);
    json_auto_t *started = json_array();
    json_each (id, ids) {
        json_array_append_new(started, json_pack("{sO}", "run", id));
        if (!json_flag(invocation->options, "json"))
            printf("%lld\n", json_integer_value(id));
    }
    if (json_flag(invocation->options, "json"))
        print_json(started);
    return true;
}

/* Always with an id, so that the call can be made again if its answer is lost. */
json_t *start_run(Invocation *invocation, json_t *collection, GError **error)
{
    const json_t *options = invocation->options;
    g_autofree char *random = g_uuid_string_random();
    return invocation_call(invocation, "run.start",
                           json_pack("{sO sO* sO* ss sb sb}", "collection", collection, "from",
                                     json_get(options, "from"), "to", json_get(options, "to"), "id",
                                     json_text(options, "id") ?: random, "full", json_flag(options, "full"),
                                     "allow_shrink", json_flag(options, "allow-shrink")),
                           error);
}

/* A collection that cannot start does not hold the others back. */
bool start_runs(Invocation *invocation, const json_t *collections, bool waits, GError **error)
{
    json_auto_t *ids = json_array();
    json_each (name, collections) {
        g_autoptr(GError) problem = NULL;
        json_auto_t *started = start_run(invocation, name, &problem);
        if (started)
            json_array_append(ids, json_get(started, "run"));
        else
            invocation_report(invocation, NULL, problem);
        if (error_is(problem, ERROR_BUSY))
            break;
    }
    return see_through(invocation, ids, waits, error);
}

static bool run(Invocation *invocation, GError **error)
{
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error))
        return false;
    json_auto_t *selected = invocation_select_to_run(invocation, invocation->args, error);
    return selected && start_runs(invocation, selected, json_flag(invocation->options, "wait"), error);
}

const Command RUN_COMMAND = {
    .name = "run",
    .usage = "COLLECTION…",
    .help = "Starts runs of stored collections, and prints their ids.",
    .options =
        OPTIONS(OPTION_FILE, OPTION_WAIT, OPTION_FULL,
                {"from", SETTING_TEXT, .help = "Read only from this watermark on, and leave the checkpoint alone."},
                {"to", SETTING_TEXT, .help = "Likewise, only up to this one."},
                {"id", SETTING_TEXT, .help = "Your own name for the run. The same one attaches to the same run."},
                OPTION_ALLOW_SHRINK, OPTION_JSON),
    .min_args = 1,
    .max_args = -1,
    .run = run,
};

/* Calls a method on the run that the argument names, and returns its id in an array. */
static json_t *act_on_run(Invocation *invocation, const char *method, json_t *params, GError **error)
{
    const char *text = json_string_value(json_array_get(invocation->args, 0));
    int64_t id;
    if (!g_ascii_string_to_signed(text, 10, 1, INT64_MAX, &id, NULL)) {
        error_set(error, ERROR_CONFIG, "\"%s\" is not a run's number. List them with tidemark runs", text);
        return NULL;
    }
    json_object_set_new(params, "run", json_integer(id));
    json_auto_t *result = invocation_open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error)
                              ? invocation_call(invocation, method, json_incref(params), error)
                              : NULL;
    return result ? json_pack("[I]", (json_int_t)id) : NULL;
}

static bool retry(Invocation *invocation, GError **error)
{
    json_auto_t *params = json_pack("{sb}", "allow_shrink", json_flag(invocation->options, "allow-shrink"));
    json_auto_t *ids = act_on_run(invocation, "run.retry", params, error);
    return ids && see_through(invocation, ids, json_flag(invocation->options, "wait"), error);
}

const Command RETRY_COMMAND = {
    .name = "retry",
    .usage = "RUN",
    .help = "Resumes a failed or cancelled run, reading only its unfinished batches.",
    .options = OPTIONS(OPTION_FILE, OPTION_WAIT, OPTION_ALLOW_SHRINK, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = retry,
};

static bool cancel(Invocation *invocation, GError **error)
{
    json_auto_t *params = json_object();
    json_auto_t *ids = act_on_run(invocation, "run.cancel", params, error);
    return ids && watch_runs(invocation, ids, "cancelled", error);
}

const Command CANCEL_COMMAND = {
    .name = "cancel",
    .usage = "RUN",
    .help = "Stops a run, and waits until it has. Fails if the run ended in another way first.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = cancel,
};

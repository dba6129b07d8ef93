/* The commands that start, resume and stop runs. */
#include "cli/commands/commands.h"
#include "cli/watch.h"

enum { DEFAULT_WORKERS = 2 };

/* clang-format off */
#define OPTION_FULL {"full", SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."}
#define OPTION_WAIT {"wait", SETTING_BOOLEAN, .help = "Wait for the outcome. Implied where no coordinator is up."}
#define OPTION_ALLOW_SHRINK {"allow-shrink", SETTING_BOOLEAN, \
                             .help = "Let a table become empty, or lose more than half of its rows."}
/* clang-format on */

static bool open_cluster(Invocation *invocation, ClusterNeeds needs, GError **error)
{
    invocation->cluster = cluster_open(invocation->home, needs, error);
    return invocation->cluster && invocation_may_go_on(invocation, error);
}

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

/* A collection that cannot start does not hold the others back. */
static bool start_runs(Invocation *invocation, const json_t *collections, bool waits, GError **error)
{
    json_auto_t *ids = json_array();
    json_each (name, collections) {
        g_autoptr(GError) problem = NULL;
        json_auto_t *started =
            invocation_call(invocation, "run.start",
                            json_pack("{sO sb sb}", "collection", name, "full", json_flag(invocation->options, "full"),
                                      "allow_shrink", json_flag(invocation->options, "allow-shrink")),
                            &problem);
        if (started)
            json_array_append(ids, json_get(started, "run"));
        else
            invocation_report(invocation, NULL, problem);
    }
    return see_through(invocation, ids, waits, error);
}

static bool sync_file(Invocation *invocation, GError **error)
{
    json_auto_t *config = invocation_load_file(invocation, error);
    json_auto_t *selected = config ? select_in_file(config, invocation->args, error) : NULL;
    if (!selected)
        return false;
    if (!json_array_size(selected))
        return fail_setting(error, "collections", "is missing or empty, so there is nothing to sync");

    /* A complete read has no use for the old checkpoint, so it may as well lose it. */
    const json_t *patterns = json_get(invocation->options, "reload");
    json_auto_t *reload = patterns ? select_in_file(config, patterns, error) : json_array();
    if (reload && json_flag(invocation->options, "full"))
        json_each (name, selected)
            if (!json_has_text(reload, json_string_value(name)))
                json_array_append(reload, name);

    ClusterNeeds needs = {
        .prefers_own = true, .may_create_database = true, .workers = (int)json_int(invocation->options, "workers")};
    json_auto_t *applied =
        reload && open_cluster(invocation, needs, error) ? apply_file(invocation, reload, error) : NULL;
    return applied && start_runs(invocation, selected, true, error);
}

const Command SYNC_COMMAND = {
    .name = "sync",
    .usage = "[COLLECTION…]",
    .help = "Does the whole job: starts a coordinator and workers, applies the file, runs it, and stops them.",
    .options = OPTIONS(OPTION_FILE,
                       {"workers", SETTING_INTEGER, .fallback = "2", .min = 1, .max = 256,
                        .help = "How many workers to start. With TIDEMARK_URL, that cluster's are used."},
                       OPTION_FULL, OPTION_RELOAD, OPTION_ALLOW_SHRINK, OPTION_JSON),
    .max_args = -1,
    .run = sync_file,
};

static bool run(Invocation *invocation, GError **error)
{
    if (!open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error))
        return false;
    json_auto_t *selected = invocation_select(invocation, invocation->args, error);
    return selected && start_runs(invocation, selected, json_flag(invocation->options, "wait"), error);
}

const Command RUN_COMMAND = {
    .name = "run",
    .usage = "COLLECTION…",
    .help = "Starts runs of stored collections, and prints their ids.",
    .options = OPTIONS(OPTION_FILE, OPTION_WAIT, OPTION_FULL, OPTION_ALLOW_SHRINK, OPTION_JSON),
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
    json_auto_t *result = open_cluster(invocation, (ClusterNeeds){.workers = DEFAULT_WORKERS}, error)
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

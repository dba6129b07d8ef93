/* tidemark dead-letters: lists the rows that runs have rejected and stored, or tries to load them again. */
#include "cli/commands/commands.h"
#include "cli/output/dead_letter_report.h"
#include "cli/selection.h"
#include "cli/watch.h"

/* Prints the dead letters of the collections in the array `names`, up to --limit of each, as one list. */
static bool list_dead_letters(Invocation *invocation, const json_t *names, GError **error)
{
    json_auto_t *dead_letters = json_array();
    json_each (name, names) {
        json_t *params = json_pack("{sO}", "collection", name);
        invocation_copy_option(invocation, "limit", params);

        json_auto_t *listed = invocation_call(invocation, "dead_letter.list", params, error);
        if (!listed)
            return false;
        json_array_extend(dead_letters, json_get(listed, "letters"));
    }

    if (invocation_wants_json(invocation)) {
        dead_letter_report_print_json(dead_letters);
        putchar('\n');
    } else {
        dead_letter_report_print_stored(dead_letters);
    }
    return true;
}

/* Starts a run that loads the dead letters of each collection in the array `names`, and waits for those runs. */
static bool replay_dead_letters(Invocation *invocation, const json_t *names, GError **error)
{
    json_auto_t *run_ids = json_array();
    json_each (name, names) {
        /* With an id, a call that is made again gives the same run, and starts no second one. */
        g_autofree char *request_id = g_uuid_string_random();
        json_t *params = json_pack("{sO ss}", "collection", name, "id", request_id);

        json_auto_t *started = invocation_call(invocation, "dead_letter.replay", params, error);
        if (!started)
            return false;
        json_array_append(run_ids, json_get(started, "run"));
    }

    return watch_runs(invocation, run_ids, RUN_STATE_SUCCEEDED, error);
}

static bool execute_dead_letters(Invocation *invocation, GError **error)
{
    const char *verb = invocation_arg(invocation, 0);
    const char *pattern = invocation_arg(invocation, 1);

    bool is_list = strcmp(verb, "list") == 0;
    bool is_replay = strcmp(verb, "replay") == 0;
    if (!is_list && !is_replay)
        return command_fail_usage(&DEAD_LETTERS_COMMAND, error);

    /* Dead letters are kept in the target, so even listing them needs a worker. */
    if (!invocation_open_cluster(invocation, (ClusterNeeds){.workers = 1}, error))
        return false;
    json_auto_t *names = selection_of_stored_matching(invocation, pattern, error);
    if (!names)
        return false;

    if (is_list)
        return list_dead_letters(invocation, names, error);
    return replay_dead_letters(invocation, names, error);
}

const Command DEAD_LETTERS_COMMAND = {
    .name = "dead-letters",
    .usage = "list|replay COLLECTION",
    .help = "Lists the rows that were rejected, or loads them after a fix.",
    .options = OPTIONS(OPTION_FILE, OPTION_LIMIT, OPTION_JSON),
    .min_args = 2,
    .max_args = 2,
    .run = execute_dead_letters,
};

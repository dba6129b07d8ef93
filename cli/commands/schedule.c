/* tidemark schedule, pause and resume: the commands that set and hold schedules. */
#include "cli/commands/commands.h"
#include "cli/selection.h"

static const PrintColumn SCHEDULE_COLUMNS[] = {
    {.heading = "COLLECTION", .key = "collection"},
    {.heading = "SCHEDULE", .key = "schedule"},
    {.heading = "PAUSED", .key = "paused"},
    {.heading = "NEXT RUN", .key = "next_run_at", .kind = CELL_TIME},
    {},
};

/* Calls `method` on each collection in the array `names`, and then prints their schedules as the results give them.
 * `shared_params` are the parameters beside the collection's name. It stops at the first error and prints nothing, but
 * the earlier calls have taken effect. */
static bool call_on_each(Invocation *invocation, const json_t *names, const char *method, json_t *shared_params,
                         GError **error)
{
    json_auto_t *results = json_array();
    json_each (name, names) {
        json_t *params = json_pack("{sO}", "collection", name);
        json_object_update(params, shared_params);

        json_t *result = invocation_call(invocation, method, params, error);
        if (!result)
            return false;
        json_array_append_new(results, result);
    }

    invocation_print(invocation, SCHEDULE_COLUMNS, results);
    return true;
}

static bool execute_schedule(Invocation *invocation, GError **error)
{
    const char *pattern = invocation_arg(invocation, 0);
    const char *schedule = invocation_arg(invocation, 1);

    json_auto_t *names = selection_of_stored_matching(invocation, pattern, error);
    if (!names)
        return false;

    json_auto_t *params = json_pack("{sb}", "full", json_flag(invocation->options, "full"));
    if (strcmp(schedule, "off") == 0)
        return call_on_each(invocation, names, "schedule.clear", params, error);

    /* The parameter `cron` takes an interval too. */
    json_object_set_new(params, "cron", json_string(schedule));
    invocation_copy_option(invocation, "zone", params);
    return call_on_each(invocation, names, "schedule.set", params, error);
}

static const Setting SCHEDULE_OPTIONS[] = {
    OPTION_FILE,
    {.name = "zone", .type = SETTING_TEXT, .default_value = "UTC", .help = "The time zone of CRON."},
    {.name = "full", .type = SETTING_BOOLEAN, .help = "Set or remove the schedule of complete reads."},
    OPTION_JSON,
    {},
};

const Command SCHEDULE_COMMAND = {
    .name = "schedule",
    .usage = "COLLECTION 'CRON'|INTERVAL|off",
    .help = "Sets or removes a schedule. That stands until the file's own schedule changes.",
    .options = SCHEDULE_OPTIONS,
    .min_args = 2,
    .max_args = 2,
    .run = execute_schedule,
};

static bool execute_pause(Invocation *invocation, GError **error)
{
    json_auto_t *names = selection_of_stored(invocation, invocation->args, error);
    if (!names)
        return false;

    json_auto_t *no_params = json_object();
    return call_on_each(invocation, names, "collection.pause", no_params, error);
}

const Command PAUSE_COMMAND = {
    .name = "pause",
    .usage = "COLLECTION…",
    .help = "Holds schedules. A run that is under way goes on.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = ARGS_UNLIMITED,
    .run = execute_pause,
};

static bool execute_resume(Invocation *invocation, GError **error)
{
    /* Resuming a table set does not resume a table of it that was paused by its own name. */
    json_auto_t *names = selection_of_stored_with_tables(invocation, invocation->args, error);
    if (!names)
        return false;

    json_auto_t *no_params = json_object();
    return call_on_each(invocation, names, "collection.resume", no_params, error);
}

const Command RESUME_COMMAND = {
    .name = "resume",
    .usage = "COLLECTION…",
    .help = "Releases schedules. The ticks that one has missed become one run.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = ARGS_UNLIMITED,
    .run = execute_resume,
};

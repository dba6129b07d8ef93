/* The commands that set and hold schedules. */
#include "cli/commands/commands.h"

static const PrintColumn COLUMNS[] = {
    {"COLLECTION", "collection", CELL_TEXT},
    {"SCHEDULE", "schedule", CELL_TEXT},
    {"PAUSED", "paused", CELL_TEXT},
    {"NEXT RUN", "next_run_at", CELL_TIME},
    {},
};

/* Calls a method with `params` on each collection that `patterns` selects, and shows where they stand. */
static bool call_on_each(Invocation *invocation, const json_t *patterns, const char *method, const json_t *params,
                         GError **error)
{
    json_auto_t *names = invocation_select(invocation, patterns, error);
    json_auto_t *rows = json_array();
    json_each (name, names) {
        json_t *own = json_pack("{sO}", "collection", name);
        json_object_update(own, (json_t *)params);
        if (json_array_append_new(rows, invocation_call(invocation, method, own, error)) != 0)
            return false;
    }
    if (names)
        invocation_print(invocation, COLUMNS, rows);
    return names != NULL;
}

static bool schedule(Invocation *invocation, GError **error)
{
    json_t *when = json_array_get(invocation->args, 1);
    bool clears = strcmp(json_string_value(when), "off") == 0;
    json_auto_t *pattern = json_pack("[O]", json_array_get(invocation->args, 0));
    json_auto_t *params =
        json_pack("{sb sO* sO*}", "full", json_flag(invocation->options, "full"), "cron", clears ? NULL : when, "zone",
                  clears ? NULL : json_get(invocation->options, "zone"));
    return call_on_each(invocation, pattern, clears ? "schedule.clear" : "schedule.set", params, error);
}

const Command SCHEDULE_COMMAND = {
    .name = "schedule",
    .usage = "COLLECTION 'CRON'|INTERVAL|off",
    .help = "Sets or removes a schedule. That stands until the file's own schedule changes.",
    .options = OPTIONS(OPTION_FILE, {"zone", SETTING_TEXT, .default_value = "UTC", .help = "The time zone of CRON."},
                       {"full", SETTING_BOOLEAN, .help = "It is the schedule of complete reads."}, OPTION_JSON),
    .min_args = 2,
    .max_args = 2,
    .run = schedule,
};

static bool pause_collections(Invocation *invocation, GError **error)
{
    return call_on_each(invocation, invocation->args, "collection.pause", NULL, error);
}

const Command PAUSE_COMMAND = {
    .name = "pause",
    .usage = "COLLECTION…",
    .help = "Holds schedules. A run that is under way goes on.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = -1,
    .run = pause_collections,
};

static bool resume_collections(Invocation *invocation, GError **error)
{
    return call_on_each(invocation, invocation->args, "collection.resume", NULL, error);
}

const Command RESUME_COMMAND = {
    .name = "resume",
    .usage = "COLLECTION…",
    .help = "Releases schedules. The ticks that one has missed become one run.",
    .options = OPTIONS(OPTION_FILE, OPTION_JSON),
    .min_args = 1,
    .max_args = -1,
    .run = resume_collections,
};

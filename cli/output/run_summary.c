#include "cli/output/run_summary.h"

#include "common/base/json.h"

static const char *const STATE_NAMES[] = {
    [RUN_STATE_QUEUED] = "queued", [RUN_STATE_RUNNING] = "running",     [RUN_STATE_SUCCEEDED] = "succeeded",
    [RUN_STATE_FAILED] = "failed", [RUN_STATE_CANCELLED] = "cancelled",
};

static RunState parse_state(const char *name)
{
    for (RunState state = RUN_STATE_QUEUED; state <= RUN_STATE_CANCELLED; state++)
        if (g_strcmp0(name, STATE_NAMES[state]) == 0)
            return state;
    return RUN_STATE_UNKNOWN;
}

RunSummary *run_summary_new(json_t *description)
{
    const char *state_name = json_text(description, "state");
    const json_t *verification = json_get(description, "verification");

    RunSummary *run = g_new(RunSummary, 1);
    *run = (RunSummary){
        .description = json_incref(description),

        .id = json_int(description, "run"),
        .collection = json_text(description, "collection"),
        .source = json_text(description, "source"),
        .state = parse_state(state_name),
        .state_name = state_name,
        .is_finished = json_get(description, "finished_at") != NULL,
        .elapsed_ms = json_int(description, "elapsed_ms"),

        .throttled_until = json_text(description, "throttled_until"),
        .waits_for = json_text(description, "waits_for"),
        .has_followers_to_start = json_flag(description, "is_summoning"),

        .batches = json_int(description, "batches"),
        .batches_done = json_int(description, "batches_done"),
        .batches_retrying = json_int(description, "batches_retrying"),
        .rows_read = json_int(description, "rows_read"),
        .rows_in_flight = json_int(description, "rows_in_flight"),

        .is_of_set = json_get(description, "tables_covered") != NULL,
        .tables_covered = json_int(description, "tables_covered"),
        .tables_unchanged = json_int(description, "tables_unchanged"),
        .tables_done = json_int(description, "tables_done"),

        .tables = json_get(description, "tables"),
        .notices = json_get(description, "notices"),
        .next_run_ids = json_get(description, "next_runs"),

        .is_verification = verification != NULL,
        .verified_tables = json_get(verification, "tables"),
        .verified_rows = json_int(verification, "rows"),
    };
    return run;
}

void run_summary_free(RunSummary *run)
{
    json_decref(run->description);
    g_free(run);
}

GError *run_summary_error(const RunSummary *run)
{
    const char *class = json_text(run->description, "error_class");
    const char *setting = json_text(run->description, "error_setting");
    const char *message = json_text(run->description, "error");

    /* A run stores an error about a setting as "SETTING MESSAGE". A GError keeps the two apart. */
    if (setting)
        message += strlen(setting) + strlen(" ");

    json_auto_t *encoded = json_pack("{ss* ss ss*}", "class", class, "message", message, "setting", setting);
    return error_from_json(encoded);
}

#include "coordinator/background/metrics.h"

#include "coordinator/background/metrics.sql.h"

const Metric METRICS[] = {
    {"runs_total", "Runs that have ended, by collection and state."},
    {"rows_read_total", "Rows read by a collection's successful runs."},
    {"rows_written_total", "Rows that they inserted or updated."},
    {"rows_deleted_total", "Rows that they deleted."},
    {"complete_to_timestamp_seconds", "The time up to which a collection's target has every change."},
    {"last_success_timestamp_seconds", "When its last successful run ended."},
    {"last_success_duration_seconds", "How long that run took."},
    {"next_run_timestamp_seconds", "Its next tick, which is in the past while it waits for a lease or a worker."},
    {"running", "1 while a collection has a run queued or running."},
    {"failing", "1 from a failed run until the next success."},
    {"stale", "1 while it is further behind than its stale_after."},
    {"paused", "1 while its schedules are paused."},
    {"coordinators", "Coordinators that are up and have a worker."},
    {"workers", "Workers that this coordinator hears from."},
    {"slots", "Their slots."},
    {"slots_running", "Those of their slots that are running a task."},
    {"alerts_pending", "Alerts that a webhook has yet to accept."},
    {},
};

static void add_sample(json_t *samples, const char *name, int64_t value)
{
    json_object_set_new(samples, name, json_pack("[o]", json_sprintf(" %" G_GINT64_FORMAT, value)));
}

char *metrics_render(Store *store, const Fleet *fleet, GError **error)
{
    json_auto_t *samples = store_get_json(store, SQL_READ_SAMPLES, NULL, error);
    if (!samples)
        return NULL;
    json_auto_t *workers = fleet_describe(fleet);
    int64_t slots = 0, running = 0;
    json_each (worker, workers) {
        slots += json_int(worker, "slots");
        running += json_int(worker, "running");
    }
    add_sample(samples, "workers", (int64_t)json_array_size(workers));
    add_sample(samples, "slots", slots);
    add_sample(samples, "slots_running", running);

    GString *text = g_string_new(NULL);
    for (const Metric *metric = METRICS; metric->name; metric++) {
        g_string_append_printf(text, "# HELP tidemark_%s %s\n# TYPE tidemark_%s %s\n", metric->name, metric->help,
                               metric->name, g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
        json_each (line, json_get(samples, metric->name))
            g_string_append_printf(text, "tidemark_%s%s\n", metric->name, json_string_value(line));
    }
    return g_string_free(text, false);
}

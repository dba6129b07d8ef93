#include "coordinator/background/metrics.h"

#include "coordinator/background/metrics.sql.h"

const Metric METRICS[] = {
    {"runs_total", "Runs that have ended, by collection and state."},
    {"rows_read_total", "Rows read by a collection's successful runs."},
    {"rows_written_total", "Rows that they inserted or updated."},
    {"rows_deleted_total", "Rows that they deleted."},
    {"complete_to_timestamp_seconds", "The time up to which a collection's target has every change."},
    {"lag_seconds", "How far that target may be behind its source."},
    {"last_success_timestamp_seconds", "When its last successful run ended."},
    {"last_success_duration_seconds", "How long that run took."},
    {"next_run_timestamp_seconds", "Its next tick, which is in the past while it waits for a lease or a worker."},
    {"running", "1 while a collection has a run queued or running."},
    {"failing", "1 from a failed run until the next success."},
    {"stale", "1 while it is further behind than its stale_after."},
    {"paused", "1 while its schedules are paused."},
    {"log_held_bytes", "The log that a collection's replication slot keeps on its source's disk."},
    {"log_pending_bytes", "The part of that log which the collection has yet to land."},
    {"log_checked_timestamp_seconds", "When those two were measured."},
    {"log_warning", "1 while its slot holds too much log, is lost, or cannot be reached."},
    {"abandoned_replication_slots", "Slots that no collection uses any more, and that have yet to be dropped."},
    {"tables", "The tables of a table set, by their state: ok, failing, paused or gone."},
    {"coordinators", "Coordinators that are up and have a worker."},
    {"workers", "Workers that this coordinator hears from."},
    {"slots", "Their slots."},
    {"slots_running", "Those of their slots that are running a task."},
    {"alerts_pending", "Alerts that a webhook has yet to accept."},
    {},
};

/* Gives the metric `name` one sample, with no labels, in the form that SQL_READ_SAMPLES has. */
static void add_sample(json_t *samples, const char *name, int64_t value)
{
    json_t *line = json_sprintf(" %" G_GINT64_FORMAT, value);
    json_object_set_new(samples, name, json_pack("[o]", line));
}

static void add_worker_samples(json_t *samples, const GPtrArray *workers)
{
    /* The counts are another process's word, and are cut so that their sums cannot overflow. */
    int64_t slots = 0;
    int64_t running = 0;
    list_each (const Worker, worker, workers) {
        slots += (int)worker->heartbeat->slot_limit;
        running += (int)worker->heartbeat->running_slots;
    }

    add_sample(samples, "workers", workers->len);
    add_sample(samples, "slots", slots);
    add_sample(samples, "slots_running", running);
}

/* Each of `lines` is what follows the metric's name in one sample: any labels, a space and the value. `lines` is NULL
 * for a metric with no samples. */
static void append_metric(GString *page, const Metric *metric, const json_t *lines)
{
    const char *type = g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge";
    g_string_append_printf(page, "# HELP tidemark_%s %s\n", metric->name, metric->help);
    g_string_append_printf(page, "# TYPE tidemark_%s %s\n", metric->name, type);

    json_each (line, lines)
        g_string_append_printf(page, "tidemark_%s%s\n", metric->name, json_string_value(line));
}

char *metrics_render(Store *store, const Fleet *fleet, GError **error)
{
    json_auto_t *samples = store_get_json(store, SQL_READ_SAMPLES, NULL, error);
    if (!samples)
        return NULL;
    add_worker_samples(samples, fleet_workers(fleet));

    GString *page = g_string_new(NULL);
    for (const Metric *metric = METRICS; metric->name; metric++)
        append_metric(page, metric, json_get(samples, metric->name));
    return g_string_free(page, false);
}

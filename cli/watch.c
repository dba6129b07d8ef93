#include "cli/watch.h"

#include "cli/output/progress.h"
#include "cli/output/run_report.h"
#include "cli/output/verify_report.h"
#include "common/base/clock.h"
#include "common/base/process.h"

enum {
    SHORTEST_POLL_MS = 10,
    LONGEST_POLL_MS = 200,
    POLL_DIVISOR = 40,              /* the pause between polls is the time waited so far, divided by this */
    CANCEL_PATIENCE_MS = 10 * 1000, /* how long cancelled runs are waited for */
};

typedef struct {
    Invocation *invocation;
    RunState expected_state;
    GArray *waiting_ids;  /* of int64_t: the runs that have not been reported yet, oldest first */
    GHashTable *seen_ids; /* a set of int64_t: every run that is or was in `waiting_ids` */
    json_t *ended_runs;   /* the final descriptions, for --json */
    Progress progress;
    bool is_cancelled; /* Ctrl-C has been pressed */
    int64_t cancelled_at_ms;
} Watch;

/* Begins to wait for the runs in a JSON array of ids. Several runs may have started the same follow-up run, so an id
 * that has been seen before is ignored. */
static void add_runs(Watch *watch, const json_t *run_ids)
{
    json_each (element, run_ids) {
        int64_t id = json_integer_value(element);
        if (g_hash_table_contains(watch->seen_ids, &id))
            continue;

        g_hash_table_add(watch->seen_ids, g_memdup2(&id, sizeof id));
        g_array_append_val(watch->waiting_ids, id);
    }
}

/* Calls a method whose only parameter is the run at `index` of `waiting_ids`, and returns its result. */
static json_t *call_on_waiting_run(const Watch *watch, const char *method, unsigned index, GError **error)
{
    json_int_t id = g_array_index(watch->waiting_ids, int64_t, index);
    return invocation_call(watch->invocation, method, json_pack("{sI}", "run", id), error);
}

/* Reports a failed run's error as the command's own, so that it gets its line in the file and its exit status. */
static void report_failure(const Watch *watch, const RunSummary *run)
{
    g_autoptr(GError) error = run_summary_error(run);
    fail_in_collection(&error, run->collection);

    g_autofree char *subject = g_strdup_printf("%s: run %" G_GINT64_FORMAT " failed", run->collection, run->id);
    invocation_report(watch->invocation, subject, error);
}

/* Tells the user how a run ended, and makes the exit status show an unwanted outcome. */
static void report_end(Watch *watch, const RunSummary *run)
{
    progress_erase(&watch->progress);
    json_array_append(watch->ended_runs, run->description);
    run_report_print_notices(run);

    /* The verification of a set has findings even if it has failed for some tables. */
    if (!invocation_wants_json(watch->invocation)) {
        if (run->verified_tables)
            verify_report_print(run);
        else if (run->state != RUN_STATE_FAILED)
            run_report_print(run);
    }

    if (run->state == RUN_STATE_FAILED) {
        report_failure(watch, run);
        return;
    }

    if (run->state != watch->expected_state || verify_report_has_differences(run))
        watch->invocation->status = EXIT_FAILED;
}

/* Whether there is nothing more to learn about a run. A finished run that has yet to start its followers does not list
 * their ids, so it is polled until it has started them, unless the user has cancelled. */
static bool is_ready_to_report(const Watch *watch, const RunSummary *run)
{
    if (!run->is_finished)
        return false;
    return !run->has_followers_to_start || watch->is_cancelled;
}

/* Asks about the oldest runs, reports those that have ended, and shows the progress of the others. The coordinator
 * serves runs in turn, so it is enough to ask about as many as can be shown. */
static bool poll_runs(Watch *watch, GError **error)
{
    g_autoptr(GPtrArray) under_way = g_ptr_array_new_with_free_func((GDestroyNotify)run_summary_free);

    unsigned index = 0;
    while (index < watch->waiting_ids->len && index < PROGRESS_MAX_LINES) {
        json_auto_t *description = call_on_waiting_run(watch, "run.get", index, error);
        if (!description)
            return false;

        g_autoptr(RunSummary) run = run_summary_new(description);
        if (is_ready_to_report(watch, run)) {
            /* The next run moves up to `index`. */
            g_array_remove_index(watch->waiting_ids, index);
            add_runs(watch, run->next_run_ids);
            report_end(watch, run);
        } else {
            g_ptr_array_add(under_way, g_steal_pointer(&run));
            index++;
        }
    }

    progress_show(&watch->progress, under_way);
    return true;
}

/* Asks for every run that is still waited for to be cancelled. Errors are ignored, since the polling that follows shows
 * how each run really ended. */
static void cancel_waiting_runs(Watch *watch)
{
    progress_erase(&watch->progress);
    fputs("Cancelling.\n", stderr);

    for (unsigned i = 0; i < watch->waiting_ids->len; i++) {
        json_t *result = call_on_waiting_run(watch, "run.cancel", i, NULL);
        json_decref(result);
    }

    watch->is_cancelled = true;
    watch->cancelled_at_ms = clock_now_ms();
}

/* The pause before the next poll grows with the time waited. The end of a short run is then noticed at once, and a long
 * run costs the coordinator little. */
static int choose_pause_ms(int64_t began_ms)
{
    int64_t pause_ms = (clock_now_ms() - began_ms) / POLL_DIVISOR;
    return (int)CLAMP(pause_ms, SHORTEST_POLL_MS, LONGEST_POLL_MS);
}

static bool wait_for_all_runs(Watch *watch, GError **error)
{
    int64_t began_ms = clock_now_ms();
    while (watch->waiting_ids->len > 0) {
        /* Waiting for a Ctrl-C is also the pause between two polls. */
        bool is_interrupted = process_stop_signalled(watch->invocation->stop_fd, choose_pause_ms(began_ms));

        if (watch->is_cancelled) {
            bool is_overdue = clock_now_ms() - watch->cancelled_at_ms > CANCEL_PATIENCE_MS;
            if (is_interrupted || is_overdue)
                return fail(error, ERROR_TRANSIENT, "stopped waiting. See how it ended with tidemark runs");
        } else if (is_interrupted) {
            cancel_waiting_runs(watch);
        }

        if (!poll_runs(watch, error))
            return fail_while(error, "waiting for the run");

        cluster_revive_workers(watch->invocation->cluster);
    }
    return true;
}

/* Does as watch_runs(). Unless `summarized` is NULL, it ends with a summary, as watch_sync() does. */
static bool watch_and_report(Invocation *invocation, const json_t *run_ids, RunState expected_state,
                             const json_t *summarized, GError **error)
{
    int64_t began_ms = clock_now_ms();
    g_autoptr(GArray) waiting_ids = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GHashTable) seen_ids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    json_auto_t *ended_runs = json_array();
    Watch watch = {
        .invocation = invocation,
        .expected_state = expected_state,
        .waiting_ids = waiting_ids,
        .seen_ids = seen_ids,
        .ended_runs = ended_runs,
    };
    add_runs(&watch, run_ids);

    bool have_all_ended = wait_for_all_runs(&watch, error);

    /* The runs that did end are printed even if the wait for the others failed. */
    progress_erase(&watch.progress);
    if (invocation_wants_json(invocation))
        print_json(ended_runs);
    else if (summarized && have_all_ended)
        run_report_print_summary(ended_runs, summarized, clock_now_ms() - began_ms);
    return have_all_ended;
}

bool watch_runs(Invocation *invocation, const json_t *run_ids, RunState expected_state, GError **error)
{
    return watch_and_report(invocation, run_ids, expected_state, NULL, error);
}

bool watch_sync(Invocation *invocation, const json_t *run_ids, const json_t *collections, GError **error)
{
    return watch_and_report(invocation, run_ids, RUN_STATE_SUCCEEDED, collections, error);
}

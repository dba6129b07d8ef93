#include "cli/output/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/output/print.h"
#include "cli/output/verify_report.h"
#include "common/base/clock.h"
#include "common/base/process.h"

enum {
    SHORTEST_POLL_MS = 10,
    LONGEST_POLL_MS = 200,
    CANCEL_PATIENCE_MS = 10 * 1000,
    LONG_THROTTLE_S = 10,
    MAX_PROGRESS_LINES = 10,
};

typedef struct {
    Invocation *invocation;
    const char *hoped_for;
    json_t *waiting; /* ids */
    json_t *ended;   /* descriptions */
    json_t *known;   /* every id, as a key */
    bool is_cancelled;
    int lines_drawn;
    int64_t told_until_s;
} Watch;

static void erase_progress(Watch *watch)
{
    if (watch->lines_drawn)
        fprintf(stderr, "\r\033[%dA\033[J", watch->lines_drawn);
    watch->lines_drawn = 0;
}

static char *describe_progress(const json_t *run)
{
    const char *name = json_text(run, "collection");
    if (json_text_is(run, "state", "queued"))
        return g_strdup_printf("%s: waiting for a worker and the target", name);
    if (json_flag(run, "is_summoning"))
        return g_strdup_printf("%s: waiting to start those that follow it", name);
    if (json_get(run, "throttled_until"))
        return g_strdup_printf("%s: %s is throttled until %.19sZ", name, json_text(run, "source"),
                               json_text(run, "throttled_until"));
    if (json_get(run, "waits_for"))
        return g_strdup_printf("%s: waiting for %s", name, json_text(run, "waits_for"));
    if (!json_int(run, "batches"))
        return g_strdup_printf("%s: planning", name);
    int64_t rows = json_int(run, "rows_read") + json_int(run, "rows_in_flight");
    g_autofree char *count = format_count(rows);
    g_autofree char *rate = format_count(rows * 1000 / MAX(json_int(run, "elapsed_ms"), 1));
    bool all_read = json_int(run, "batches_done") == json_int(run, "batches");
    return g_strdup_printf("%s: %" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " batches, %s rows, %s rows/s%s", name,
                           json_int(run, "batches_done"), json_int(run, "batches"), count, rate,
                           all_read ? (json_get(run, "verification") ? ", comparing" : ", publishing")
                           : json_int(run, "batches_retrying") ? ", retrying"
                                                               : "");
}

/* With no terminal, a long silence would look like a hang. */
static void tell_of_throttling(Watch *watch, const json_t *runs)
{
    json_each (run, runs) {
        g_autoptr(GDateTime) until = g_date_time_new_from_iso8601(json_text(run, "throttled_until") ?: "", NULL);
        int64_t until_s = until ? g_date_time_to_unix(until) : 0;
        if (until_s > MAX(time(NULL), watch->told_until_s) + LONG_THROTTLE_S) {
            g_autofree char *line = describe_progress(run);
            fprintf(stderr, "%s\n", line);
            watch->told_until_s = until_s;
        }
    }
}

static void draw_progress(Watch *watch, const json_t *runs)
{
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || g_strcmp0(g_getenv("TERM"), "dumb") == 0) {
        tell_of_throttling(watch, runs);
        return;
    }
    erase_progress(watch);
    json_each (run, runs) {
        g_autofree char *line = describe_progress(run);
        int width = window.ws_col ?: 80; /* a line that wrapped could not be erased */
        g_autofree char *cut = g_utf8_substring(line, 0, MIN(g_utf8_strlen(line, -1), width - 1));
        fprintf(stderr, "%s\n", cut);
        if (++watch->lines_drawn == MAX_PROGRESS_LINES)
            break;
    }
}

static void print_counts(const json_t *counts)
{
    static const char *const FATES[] = {"read", "written", "unchanged", "skipped", "superseded", "rejected", "deleted"};
    for (size_t i = 0; i < G_N_ELEMENTS(FATES); i++) {
        g_autofree char *key = g_strconcat("rows_", FATES[i], NULL);
        g_autofree char *count = format_count(json_int(counts, key));
        if (i < 2 || json_int(counts, key))
            printf("%s %s %s", i ? "," : ":", count, FATES[i]);
    }
}

static void print_account(const json_t *run)
{
    const json_t *tables = json_get(run, "tables");
    g_autofree char *elapsed = format_elapsed(json_int(run, "elapsed_ms"));
    printf("%s: run %" G_GINT64_FORMAT " %s in %s", json_text(run, "collection"), json_int(run, "run"),
           json_text(run, "state"), elapsed);
    json_each (table, tables) {
        if (json_array_size(tables) > 1)
            printf("\n  %s", json_text(table, "target_table"));
        print_counts(table);
    }
    putchar('\n');
    fflush(stdout);
}

static void report_failure(const Watch *watch, const json_t *run)
{
    const char *setting = json_text(run, "error_setting");
    const char *message = json_text(run, "error") + (setting ? strlen(setting) + 1 : 0);
    json_auto_t *cause =
        json_pack("{ss* ss ss*}", "class", json_text(run, "error_class"), "message", message, "setting", setting);
    g_autoptr(GError) error = error_from_json(cause);
    fail_in_collection(&error, json_text(run, "collection"));
    g_autofree char *subject =
        g_strdup_printf("%s: run %" G_GINT64_FORMAT " failed", json_text(run, "collection"), json_int(run, "run"));
    invocation_report(watch->invocation, subject, error);
}

static void report_end(Watch *watch, json_t *run)
{
    erase_progress(watch);
    json_array_append(watch->ended, run);
    json_each (notice, json_get(run, "notices"))
        fprintf(stderr, "%s: %s\n", json_text(run, "collection"), json_string_value(notice));
    if (json_text_is(run, "state", "failed")) {
        report_failure(watch, run);
        return;
    }
    if (!json_flag(watch->invocation->options, "json"))
        (json_get(json_get(run, "verification"), "tables") ? verdict_print : print_account)(run);
    if (!json_text_is(run, "state", watch->hoped_for) || !verdict_is_good(run))
        watch->invocation->status = EXIT_FAILED;
}

/* Several runs may have summoned the same one. */
static void await_run(const Watch *watch, json_t *id)
{
    g_autofree char *text = json_format(id);
    if (!json_get(watch->known, text) && json_object_set(watch->known, text, id) == 0)
        json_array_append(watch->waiting, id);
}

/* Runs are served in turn, so the oldest few are enough to show and to wait on. */
static bool look(Watch *watch, GError **error)
{
    json_auto_t *going = json_array();
    for (size_t i = 0; i < MIN(json_array_size(watch->waiting), MAX_PROGRESS_LINES);) {
        json_auto_t *run = invocation_call(watch->invocation, "run.get",
                                           json_pack("{sO}", "run", json_array_get(watch->waiting, i)), error);
        if (!run)
            return false;
        if (json_get(run, "finished_at") && (!json_flag(run, "is_summoning") || watch->is_cancelled)) {
            json_array_remove(watch->waiting, i);
            json_each (id, json_get(run, "next_runs"))
                await_run(watch, id);
            report_end(watch, run);
        } else {
            json_array_append(going, run);
            i++;
        }
    }
    draw_progress(watch, going);
    return true;
}

static void cancel_all(Watch *watch)
{
    erase_progress(watch);
    watch->is_cancelled = true;
    fputs("Cancelling.\n", stderr);
    json_each (id, watch->waiting)
        json_decref(invocation_call(watch->invocation, "run.cancel", json_pack("{sO}", "run", id), NULL));
}

static bool follow(Watch *watch, GError **error)
{
    int64_t began_ms = clock_now_ms(), cancelled_ms = 0;
    while (json_array_size(watch->waiting)) {
        int pause_ms = (int)CLAMP((clock_now_ms() - began_ms) / 40, SHORTEST_POLL_MS, LONGEST_POLL_MS);
        bool signalled = process_stop_signalled(watch->invocation->stop_fd, pause_ms);
        if (cancelled_ms && (signalled || clock_now_ms() - cancelled_ms > CANCEL_PATIENCE_MS))
            return fail(error, ERROR_TRANSIENT, "stopped waiting. See how it ended with tidemark runs");
        if (signalled) {
            cancel_all(watch);
            cancelled_ms = clock_now_ms();
        }

        if (!look(watch, error))
            return fail_while(error, "waiting for the run");
        cluster_revive_workers(watch->invocation->cluster);
    }
    return true;
}

bool watch_runs(Invocation *invocation, const json_t *ids, const char *hoped_for, GError **error)
{
    json_auto_t *waiting = json_array();
    json_auto_t *known = json_object();
    json_auto_t *ended = json_array();
    Watch watch = {invocation, hoped_for, waiting, ended, known};
    json_each (id, ids)
        await_run(&watch, id);
    bool followed = follow(&watch, error);
    erase_progress(&watch);
    if (json_flag(invocation->options, "json"))
        print_json(ended);
    return followed;
}

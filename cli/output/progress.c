#include "cli/output/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/output/humanize.h"
#include "common/base/clock.h"

enum {
    LONG_PAUSE_S = 10,
    DEFAULT_TERMINAL_WIDTH = 80,
};

/* What a run that has been planned is doing beside reading, as the end of its line. Empty if it only reads. */
static const char *describe_activity(const RunSummary *run)
{
    bool has_read_all = run->batches_done == run->batches;
    if (has_read_all && run->is_verification)
        return ", comparing";
    if (has_read_all)
        return ", publishing";
    if (run->batches_retrying)
        return ", retrying";
    return "";
}

/* Returns the line of a run that has been planned, with its counts and its average rate so far. */
static char *describe_reading(const RunSummary *run)
{
    int64_t rows = run->rows_read + run->rows_in_flight;
    int64_t rows_per_second = rows * SECOND_MS / MAX(run->elapsed_ms, 1);

    g_autofree char *count = humanize_count(rows);
    g_autofree char *rate = humanize_count(rows_per_second);
    return g_strdup_printf("%s: %" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " batches, %s rows, %s rows/s%s",
                           run->collection, run->batches_done, run->batches, count, rate, describe_activity(run));
}

/* Returns a run's line of progress, with no line end. What the run waits for matters more than its counts. */
static char *describe_run(const RunSummary *run)
{
    if (run->state == RUN_STATE_QUEUED)
        return g_strdup_printf("%s: waiting for a worker and the target", run->collection);
    if (run->has_followers_to_start)
        return g_strdup_printf("%s: waiting to start those that follow it", run->collection);

    if (run->throttled_until) {
        g_autofree char *until = humanize_utc_time(run->throttled_until);
        return g_strdup_printf("%s: %s is throttled until %s", run->collection, run->source, until);
    }

    if (run->waits_for)
        return g_strdup_printf("%s: waiting for %s", run->collection, run->waits_for);
    if (run->batches == 0 && run->is_of_set)
        return g_strdup_printf("%s: %" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " tables", run->collection,
                               run->tables_done, run->tables_covered);
    if (run->batches == 0)
        return g_strdup_printf("%s: planning", run->collection);
    return describe_reading(run);
}

/* When the rate limit that has paused a run ends, in Unix time. 0 if the run is not paused. */
static int64_t throttled_until_s(const RunSummary *run)
{
    if (!run->throttled_until)
        return 0;

    g_autoptr(GDateTime) until = g_date_time_new_from_iso8601(run->throttled_until, NULL);
    if (!until)
        return 0;
    return g_date_time_to_unix(until);
}

/* Prints a line for a run that a rate limit has paused for long, since in a log the silence would look like a hang. To
 * be announced, a pause must end well after the present, and well after the last pause that was announced. */
static void announce_long_pauses(Progress *progress, const GPtrArray *runs)
{
    for (unsigned i = 0; i < runs->len; i++) {
        const RunSummary *run = runs->pdata[i];
        int64_t until_s = throttled_until_s(run);
        int64_t now_s = time(NULL);
        int64_t expected_until_s = MAX(now_s, progress->announced_until_s);
        if (until_s <= expected_until_s + LONG_PAUSE_S)
            continue;

        g_autofree char *line = describe_run(run);
        fprintf(stderr, "%s\n", line);
        progress->announced_until_s = until_s;
    }
}

/* The width of the terminal on standard error, or 0 if that is not a terminal that can move its cursor. */
static int terminal_width(void)
{
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0)
        return 0;
    if (g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return 0;

    if (window.ws_col == 0)
        return DEFAULT_TERMINAL_WIDTH;
    return window.ws_col;
}

/* Draws one run's line on a terminal that is `width` characters wide. */
static void draw_line(Progress *progress, const RunSummary *run, int width)
{
    g_autofree char *line = describe_run(run);

    /* A line that wrapped would take two rows, and progress_erase() would remove only one. */
    long length = g_utf8_strlen(line, -1);
    g_autofree char *shortened = g_utf8_substring(line, 0, MIN(length, width - 1));

    fprintf(stderr, "%s\n", shortened);
    progress->lines_drawn++;
}

void progress_show(Progress *progress, const GPtrArray *runs)
{
    int width = terminal_width();
    if (width == 0) {
        announce_long_pauses(progress, runs);
        return;
    }

    progress_erase(progress);
    for (unsigned i = 0; i < runs->len && i < PROGRESS_MAX_LINES; i++)
        draw_line(progress, runs->pdata[i], width);
}

void progress_erase(Progress *progress)
{
    if (progress->lines_drawn == 0)
        return;

    /* The ANSI codes move to the start of the line, go up by so many lines, and clear the screen from there down. */
    fprintf(stderr, "\r\033[%dA\033[J", progress->lines_drawn);
    progress->lines_drawn = 0;
}

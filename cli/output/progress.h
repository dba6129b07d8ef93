/* Shows how far runs have come, on standard error, while a command waits for them.
 *
 * On a terminal each run has one line, which is redrawn in place:
 *
 *     orders: 3/8 batches, 120,000 rows, 40,000 rows/s
 *
 * Anywhere else standard error is a log, and gets a line only when a rate limit pauses a run for long. */
#pragma once

#include "cli/output/run_summary.h"

/* The most runs that are shown at once. */
enum { PROGRESS_MAX_LINES = 10 };

/* What has been shown so far. It begins as all zeros, and holds nothing that must be freed. */
typedef struct {
    int lines_drawn;           /* the lines of progress that are on the terminal now */
    int64_t announced_until_s; /* without a terminal: when the last pause that was announced ends, in Unix time */
} Progress;

/* Shows the progress of `runs`, an array of RunSummary, in place of what was shown before. */
void progress_show(Progress *progress, const GPtrArray *runs);

/* Removes the lines of progress from the terminal. Call it before printing anything else there. */
void progress_erase(Progress *progress);

/* The report on a run that has ended without failing, for people. A verification has its own, in verify_report.h. */
#pragma once

#include "cli/output/run_summary.h"

/* Prints on standard output how the run ended, and what became of its rows:
 *
 *     orders: run 7 succeeded in 2.4 s: 3,000 read, 2,990 written, 10 unchanged
 *
 * If the run loads several tables, each table's counts get a line of their own. */
void run_report_print(const RunSummary *run);

/* Prints each of the run's notices on standard error, after the collection's name. */
void run_report_print_notices(const RunSummary *run);

/* Prints one line that sums up the ended `runs`, which are results of run.get, unless it would be about only one
 * collection. A collection in the array `wanted` that has no run among them is named as not run. */
void run_report_print_summary(const json_t *runs, const json_t *wanted, int64_t elapsed_ms);

/* The outcome of `tidemark verify`, for people.
 *
 * A verification compares each of a collection's tables with the source. A row that differs only because the source has
 * changed since the last run is expected, and the next run will correct it. The report counts such rows apart from the
 * real differences, and only a real difference makes the command fail. */
#pragma once

#include "cli/output/run_summary.h"

/* Prints on standard output, for each table of a verification that has succeeded, a line such as
 *
 *     orders: public.orders differs from the source's 3,000 rows: 2 missing, 1 different
 *
 * and then the keys of the rows concerned. */
void verify_report_print(const RunSummary *run);

/* Whether the run found a real difference in any table. False for a run that is no verification. */
bool verify_report_has_differences(const RunSummary *run);

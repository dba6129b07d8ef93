/* The CSV format. Reading a file takes three steps, each of which has a module in this folder:
 *
 *   1. csv_detect finds the delimiter and the header, from the file's beginning.
 *   2. csv_survey parses the file once, to find how each column writes its numbers and dates.
 *   3. csv_rows parses it again, and emits the rows.
 *
 * A large file is split in place of step 3. Each range then comes with the dialect, and needs only step 3. */
#pragma once

#include "worker/format/format.h"

extern const Format CSV_FORMAT;

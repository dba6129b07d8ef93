/* Planning a read through ODBC: its columns, which rows are new, and ranges of its key.
 *
 * The context has `select`, the statement up to its WHERE; `kinds`, each column's type; and `watermarks`, their places.
 * A spec is {where, texts}. There is no common snapshot, so a watermark's lookback is what covers late commits. */
#pragma once

#include "worker/connector.h"

/* Selected in place of a text that has a NUL, where the driver would cut it there. */
#define ODBC_NUL_MARK "\x01NUL\x01"

/* As Strategy.batches. */
bool odbc_plan(Source *source, Plan *plan, GError **error);

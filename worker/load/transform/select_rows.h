/* What an `into` makes of the source's rows: which it takes, which are tombstones, where in a record the row is,
 * and what its columns and its key are. A publish, a preview and a replay all come this way. */
#pragma once

#include "worker/load/table/policy.h"

/* Gives the rows of staging their steps, columns, key and tags. It leaves them no columns if they are none, and only
 * rows could have told. */
bool select_rows_for_route(Rows *rows, const Policy *policy, GError **error);

/* What an `into` makes of the source's rows: which it takes, which are tombstones, where in a record the row is,
 * and what its columns and its key are. */
#pragma once

#include "worker/load/policy.h"
#include "worker/load/rows.h"

/* Gives the rows of staging their columns, key and tags. */
bool route_rows(Rows *rows, const Target *target, const Policy *policy, GError **error);

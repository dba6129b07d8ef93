/* Keeps a source that has gone wrong from emptying its table.
 *
 * An API that answers with an empty list, or a folder that is not mounted, looks like a source whose rows have all been
 * deleted. So a run fails if it would take more than half the rows from a table of over 100, or all the rows from a
 * table whose source is not itself a table. */
#pragma once

#include "worker/load/core/target_session.h"

/* Fails if a run that removes `lost` rows and leaves `left` is such a run, unless the user has allowed it. */
bool shrink_guard_check(const TableLoad *load, int64_t lost, int64_t left, GError **error);

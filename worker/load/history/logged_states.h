/* Makes a version of every state that a row has had at a commit, for a route with `mode: history` that follows a log.
 *
 * The batch has listed all changes since the last run; see worker/load/staging/state_list.h. For example, with the
 * current version (7, 'new') and the route's condition `status <> 'hidden'`:
 *
 *     committed   change                               versions of 7
 *     10:00:01    to 'draft', and then to 'open'       'new' ends, and 'open' begins. Nobody has seen 'draft'
 *     10:00:02    to 'open'                            nothing
 *     10:00:03    to 'hidden'                          'open' ends
 *     10:00:03    to 'paid'                            'paid' begins, a microsecond later
 *
 * The steps are:
 *
 *   1. Values of a former type are respelled, and those that the log has left out are filled in; see state_types.h and
 *      state_gaps.h.
 *   2. The last state of each row in each transaction goes through the route's transforms and casts, as any row does.
 *   3. One statement lays each key's states after its last version, drops those that change nothing, and writes them.
 *
 * The run's own rows are applied afterwards, as in any other run, and mostly change nothing. So the current versions
 * are right even if a state has had to be left out, or the table has changed in a way that the log does not tell. */
#pragma once

#include "worker/load/apply/change.h"

/* Does nothing unless the route keeps history and the run follows a log. `rows` are the run's own, converted but not
 * applied. Adds to `counts` the net effect on the current versions.
 *
 * Fails with ERROR_DATA if a state cannot be stored, unless the collection lets rows be rejected or the table has been
 * read whole. Whenever states are left out, the user is told. */
bool logged_states_apply(Table *table, const Rows *rows, const Policy *policy, ApplyCounts *counts, GError **error);

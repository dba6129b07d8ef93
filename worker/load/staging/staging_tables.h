/* Gives a plan the tables that its batches are to fill. staging.h says what they are, and drops them. */
#pragma once

#include "worker/load/core/target_session.h"

/* Gives the run, which must have a plan, a staging name that has never been used, and makes or borrows its tables, with
 * the list of unread.h. This renews the session's `stagings` and `loads`. */
bool staging_create(TargetSession *session, GError **error);

/* Gives a run the staging name of the task that has `fence`, as staging_create() does, but makes no table. */
void staging_name_run(RunContext *run, const Fence *fence);

/* Starts the runs whose schedules have come due.
 *
 * A tick is a time at which a schedule asks for a run. The database stores each schedule's next tick, but cannot read a
 * cron expression, so a coordinator works out the tick after it. Every standing coordinator tries to start every run.
 * tidemark.schedule_fire() moves the schedule on only if it still has the old tick, and so lets one of them through. */
#pragma once

#include "coordinator/store/store.h"

/* Queues the runs that are due, under leases of `lease_ms` for `holder`. Sets `*has_more` if there may have been too
 * many to start at once. Fails only if the database does. */
bool scheduler_start_due_runs(Store *store, const char *holder, int lease_ms, bool *has_more, GError **error);

/* Plans a read of PostgreSQL, and keeps its snapshot open while the batches run.
 *
 * Planning happens in one transaction, which locks the relation and exports a snapshot. If there are several batches,
 * that transaction stays open as the "holder" of the snapshot, and every batch imports it. */
#pragma once

#include "worker/interface/connector.h"

/* Fills in `plan`: its columns and key, its batches and their context, and what the next run needs in its accumulator.
 * If it sets Plan.needs_snapshot_holder, it leaves the holder's session in ConnectorContext.state. Fails with a config
 * error if the settings do not fit the source, and otherwise only if the database does. */
bool postgres_plan(ConnectorContext *source, Plan *plan, GError **error);

/* The `hold` hook: sends the holder a statement, so that the server does not end it for being idle. */
bool postgres_plan_hold(ConnectorContext *source, GError **error);

/* The `reduce` hook, for `verify`: changes a finished plan so that its batches read only the rows that also meet the
 * SQL condition `filter`. If `checksums` is not NULL, the batches give that select list in place of the rows. */
void postgres_plan_reduce(Plan *plan, const char *filter, const char *checksums);

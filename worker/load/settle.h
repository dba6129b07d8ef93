/* Settling is the first step of every run. It fences off all earlier tasks, and asks the target what has landed.
 *
 * The run before may have died between publishing its rows and committing its checkpoint. Only the receipt can tell;
 * see core/receipt.h. Settling also looks at each table, since a checkpoint is worth nothing if its rows are gone. */
#pragma once

#include "worker/load/core/receipt.h"
#include "worker/load/table/table.h"

/* Ends older sessions, creates or upgrades schema tidemark_load, raises the token, and drops the staging of earlier
 * runs. Returns the receipt, with `is_intact` and `tables` filled in. */
Receipt *settle_run(const TargetSession *session, GError **error);

/* The part of settle_run() that a table of a table set needs for itself: raises the token, and looks at the tables. */
Receipt *settle_tables(const TargetSession *session, GError **error);

/* Whether an incremental run can build on what the receipt's run left in one table. */
bool settle_finds_intact(const Receipt *receipt, const Table *table);

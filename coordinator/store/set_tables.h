/* Keeps a stored collection for each table of a table set. See migrations/functions/table_set.sql. */
#pragma once

#include "common/config/set_table.h"
#include "coordinator/store/store.h"

/* Makes `tables`, a list of SetTable, the tables of the set that `run` is a run of. Only those that are new, or whose
 * settings have changed, are written. */
bool set_tables_store(Store *store, const RunContext *run, const GPtrArray *tables, GError **error);

/* Adds to `row`, which is the row for a set's `entry`, the identities that the entry gives to the tables which the set
 * has had and, if it has masks, their new rows. Adds nothing if the settings are those that are stored. */
bool set_tables_add_identities(Store *store, const json_t *entry, json_t *row, GError **error);

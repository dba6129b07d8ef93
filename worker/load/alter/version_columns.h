/* Gives a table what `mode: history` needs: the two columns that say when each version was valid, and two indexes.
 *
 *     (key, TABLE_VALID_FROM)                      the primary key. It finds a row as of some time
 *     (key) WHERE TABLE_VALID_TO IS NULL           unique. It finds a row's current version
 *
 * A table that has been loaded in another mode is converted where it is, in the publishing transaction. Its rows become
 * current versions, valid from the time when its last run landed. A row that `missing: mark` has marked becomes a
 * version that ended at its mark.
 *
 * The way back would delete versions, so only the user can take it, by dropping the columns. Until then no route with
 * another mode may load the table. worker/load/apply/by_version.h writes the versions. */
#pragma once

#include "worker/load/table/table.h"

/* Fails with a config error if the table has versions, and its route does not keep them. If the user has dropped the
 * two columns, and the primary key with them, sets the record's `lost_rows`, so that a complete read repairs it. */
bool version_columns_check(Table *table, GError **error);

/* For a table that this publish has just made: adds the columns, if the route keeps history. Any rows that the table
 * has are valid from this run. The caller adds the primary key. */
bool version_columns_add(Table *table, GError **error);

/* Before the rows are applied, or once a new table has its primary key: if the route keeps history, gives the table
 * whichever of the columns and indexes it lacks. Fails with a config error if a constraint of the user's is in the way
 * of old versions. */
bool version_columns_ensure(Table *table, const Rows *rows, GError **error);

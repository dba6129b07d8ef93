/* Follows a change of key, and replaces the primary key that Tidemark gave the table.
 *
 * The old constraint must go before the rows are applied, because they may break it, and the new one can come only
 * afterwards. Readers wait in between. A constraint that the user made, or that other collections rely on, stays. */
#pragma once

#include "worker/load/table/table.h"

/* Gives a table the primary key for the rows' key or, if they have none, what it needs in place of one.
 * `more_actions` go at the end of the same ALTER TABLE, each with a comma in front. */
bool rekey_add_primary_key(const Table *table, const Rows *rows, const char *more_actions, GError **error);

/* Drops the old primary key if the rows have another key than the last run's. An incremental run takes a detour to a
 * complete read, since the table's other rows may not fit the new key. */
bool rekey_begin(Table *table, const Rows *rows, GError **error);

/* Drops the primary key, if it is Tidemark's, so that its columns can be emptied. rekey_finish() adds it again. */
bool rekey_drop_primary_key(Table *table, GError **error);

/* Adds the new primary key, if one is wanted. Fails if rows that the table has kept do not fit it. */
bool rekey_finish(Table *table, const Rows *rows, GError **error);

/* Follows a change of key, and replaces the primary key that Tidemark gave the table.
 *
 * The old constraint must go before the rows are applied, because they may break it, and the new one can come only
 * afterwards. Readers wait in between. A constraint that the user made, or that other collections rely on, stays. */
#pragma once

#include "worker/load/table/table.h"

/* Gives a table the primary key for `key` or, if that is empty, what it needs in place of one. In a table that has
 * versions, it ends in TABLE_VALID_FROM. `more_actions` go at the end of the same ALTER TABLE, each with a comma in
 * front. */
bool rekey_add_primary_key(const Table *table, const Names *key, const char *more_actions, GError **error);

/* Drops the old primary key if the rows have another key than the last run's. An incremental run takes a detour to a
 * complete read, since the table's other rows may not fit the new key. Fails for a history, whose old versions are of
 * the old key. */
bool rekey_begin(Table *table, const Rows *rows, GError **error);

/* Drops the primary key, if it is Tidemark's, so that its columns can be emptied. rekey_finish() adds it again. */
bool rekey_drop_primary_key(Table *table, GError **error);

/* For a table that is to keep history: drops its primary key, if that is Tidemark's. Readers must have been locked out.
 * Fails with a config error if something of the user's depends on it. */
bool rekey_make_room_for_versions(const Table *table, GError **error);

/* Adds the new primary key, if one is wanted. Fails if rows that the table has kept do not fit it. */
bool rekey_finish(Table *table, const Rows *rows, GError **error);

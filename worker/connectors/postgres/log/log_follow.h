/* Decides whether the log alone can bring one table's copy up to date, or whether the table must be read whole.
 *
 * The log has every insert, update and delete, but much that changes rows sends nothing: a rewrite by ALTER TABLE, a
 * partition that is attached, detached or emptied, or a time out of the publication. So a table's checkpoint keeps, as
 * `log_table`, what those would change in the catalog. definition.h checks the rest, as for any other table.
 *
 * The log spells a value as its type was when the row was written. Altering a type waits for no writer, so even a later
 * run may meet an old spelling:
 *
 *     T writes 'sad'    the label is renamed to 'blue'    a run    T commits    the next run is sent 'sad'
 *
 * So once an enum or a composite type has been altered in any way, the logged values are in *doubt*, until all
 * transactions that had begun by then have landed. Meanwhile the changed rows are read again by their keys. */
#pragma once

#include "worker/connectors/postgres/log/log.h"

/* Returns a new `log_table` for the next checkpoint of a table that has been given to log_note_landing(). */
json_t *log_follow_describe(Db *db, const Log *log, const LogTable *table, GError **error);

/* Whether the logged values of such a table are in doubt. */
bool log_follow_doubts_values(const Log *log, const LogTable *table);

/* Whether a table whose checkpoint has `known` as its `log_table` has surely not changed. The slot must have been read.
 */
bool log_follow_is_unchanged(const Log *log, const LogTable *table, const json_t *known);

/* Adds to `known`, a copy of a locked table's last `log_table`, the new partitions that are empty. Tools that make
 * partitions ahead of time attach them so, which should cost no complete read. Fails as log_require_snapshot() does. */
bool log_follow_admit_empty_partitions(Db *db, const Log *log, const LogTable *table, json_t *known, GError **error);

/* Returns NULL if the catalog shows no change since `known` that the log would leave out. Otherwise returns a constant
 * sentence for the user. */
const char *log_follow_check_catalog(const Log *log, const LogTable *table, const json_t *known);

/* Returns NULL if the table's logged changes can be turned into rows with these `columns`, which are told apart by
 * `key`, from log_table_choose_key(). Otherwise returns a constant clause that says why not. */
const char *log_follow_check_changes(const Log *log, const LogTable *table, const Names *columns, const Names *key);

/* The rest are parts of those two checks, which a history needs by themselves. */

/* As log_follow_check_catalog(), but asks only whether the log has every insert, update and delete since `known`. */
const char *log_follow_check_continuity(const Log *log, const LogTable *table, const json_t *known);

/* Whether a table that is not partitioned has another file than at `known`, and whether ALTER TABLE may then have given
 * its rows new values. */
bool log_follow_has_new_file(const LogTable *table, const json_t *known);
bool log_follow_may_be_rewritten(const LogTable *table, const json_t *known);

/* As log_follow_check_changes(), but asks only whether each change tells which row it was made to. */
const char *log_follow_check_identities(const LogTable *table, const TableChanges *changes, const Names *key);

/* Keeps an excluded column from being read after the source has renamed it, and a masked one from being read raw.
 *
 * The setting `exclude` lists names. If the source renames `card` to `old_card` and adds a new `card`, the setting is
 * still valid, and the private column would be read. So each run notes in its receipt which columns it has left out, by
 * ids that a rename does not change. The note is in the target, where it outlasts the checkpoint, the user's table and
 * Tidemark's own database, and where a write-back has one too.
 *
 * `column_ids` is always {name: id} for the source's columns, whether or not they are excluded. */
#pragma once

#include "worker/load/core/target_session.h"

/* Whether the collection, or the table set that it belongs to, excludes or masks any column. */
bool exclusions_exist(const Collection *collection);

/* Fails with a config error if a column that an earlier run left out would now be read, although its old name is still
 * excluded, unless `read_renamed` lists it. `collection` has the settings in force, which for a live query may not be
 * the session's. Changes nothing, and works on a target whose schema is missing or old. */
bool exclusions_check(const TargetSession *session, const Collection *collection, const json_t *column_ids,
                      GError **error);

/* Notes which columns the session's run leaves out, in place of those of the last run. With a NULL `column_ids`, notes
 * that there are none. The run must have been settled. */
bool exclusions_note(const TargetSession *session, const json_t *column_ids, GError **error);

/* After a complete read of JSON records, adds a notice for each entry of `exclude` that no record had. It may be a
 * field that is seldom there, so this is no error. But if it is misspelled, the field that was meant has been loaded.
 */
void exclusions_notice_unseen(const TargetSession *session);

/* Brings what has landed before in line with the setting `mask`, when that or `mask_key` has changed.
 *
 * The table's record says which masks its rows have. A run that finds a difference becomes a complete read, which
 * replaces the rows that the source still has. But the source may have lost some, and a hashed key would match none of
 * the old rows. So, before the run's rows are applied:
 *
 *     Change                         The old rows
 *     a new mask, or to `redact`     are masked where they are, and a masked column becomes text
 *     a new key, or a mask removed   cannot be converted. Those that the read does not replace keep their old values
 *
 * For example, the table has the keys 1 and 2, an API now gives only 2, and `id` gets `hash`. The table's keys become
 * hash(1) and hash(2). The run's row then updates the second, and the first stays, with no raw value.
 *
 * The hashes are computed on the worker, so that the target never sees the key. Old dead letters are removed, since
 * their reasons and keys may quote raw values too. The complete read brings back those that are still rejected. */
#pragma once

#include "worker/load/table/policy.h"

/* For a table that existed, before the run's rows are converted. Takes DETOUR_READ if a complete read is needed. Fails
 * if a column cannot become text, or if the run is of a range or a replay. */
bool remask_begin(Table *table, const Rows *rows, const Policy *policy, GError **error);

/* After the rows are applied. Fails if the table has kept rows that may still have raw values, or that may now be there
 * twice. Tells the user of any that merely keep an old mask. */
bool remask_finish(Table *table, const Rows *rows, const Policy *policy, GError **error);

/* Notes in the table's record which masks its rows now have. */
void remask_note(Table *table);

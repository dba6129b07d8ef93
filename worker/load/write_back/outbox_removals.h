/* Enters a removal in the outbox for each row that has left the source with no tombstone.
 *
 * A run can tell so in four ways:
 *
 *   - After a complete read, an entry that has no offer is a row that is gone.
 *   - The source's log names it; see worker/load/mirror/mirror_deleted.h.
 *   - A file that is read again no longer gives a key, and no other file does; see worker/load/table/file_rows.h.
 *   - In a two-way sync, a row has a remote image and is not in the table. If the user removed it before any write-back
 *     saw it, it has no entry. Its image is then taken through the route in its place, to learn the key under which it
 *     would have been sent, and whether it would have been sent at all. */
#pragma once

#include "worker/load/table/policy.h"

/* Enters the removals that the settings ask for, after the rows' `offers` have been entered. Sets `*wants_second_read`
 * if only a complete read can give some row its right values. Fails if the shrink guard does not allow so many. */
bool outbox_removals_enter(const Rows *rows, const Policy *policy, const char *offers, bool *wants_second_read,
                           GError **error);

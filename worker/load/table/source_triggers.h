/* Keeps the triggers and rules that a set's table shares with its source from firing while the table is loaded.
 *
 * A target that was made from a dump has the source's triggers. They have done their work at the source, and its
 * outcome is in the rows that the set brings. To fire them again would stamp each updated row with another time, or add
 * to a total twice. They are told by their names. Any other trigger is the user's own, and fires.
 *
 * They are disabled and enabled within the publishing transaction, so no other session ever sees them disabled. */
#pragma once

#include "worker/load/table/table.h"

/* Disables them, and returns a newly allocated script for source_triggers_resume(), which is empty if there are none.
 * Other writers of the table then wait until the transaction ends and, if there is a rule, so do its readers. */
char *source_triggers_suspend(Table *table, GError **error);

/* Puts each back in the state that it had. */
bool source_triggers_resume(const Table *table, const char *script, GError **error);

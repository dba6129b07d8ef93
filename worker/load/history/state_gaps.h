/* Fills in the values that the log has left out of a row's states, where something else tells them.
 *
 * An update does not send a large value that it leaves alone, unless the table has REPLICA IDENTITY FULL. So the states
 * are first sorted into *lineages*, each of which is one row of the source, whatever keys it has had. A gap then takes
 * the first of these that there is:
 *
 *     the lineage's states     a gap takes
 *     A, gap                   A, from the last state before it that has a value
 *     gap, gap                 the value in the run's own row, since no state has changed it
 *     gap, B                   the value in the table's current version, if that is sure to be the source's
 *
 * A generated column may change with any update, so only a lineage's last state can take it from the run's own row. A
 * column that is new to the table is NULL in the states before it came, as it is in older versions. A gap in a field
 * that the route does not use does no harm. Any other gap stays, and its state is left out of the history. */
#pragma once

#include "worker/load/history/state_rows.h"

/* SQL that is true for a row of the list that has a gap. */
#define STATE_HAS_GAP "coalesce(_tidemark_gaps ~ '[^.]', false)"

/* Changes the list, or makes StateRows.list a changed copy, and sets StateRows.has_gaps. Fails with ERROR_DATA if a
 * state's key does not fit its type. */
bool state_gaps_fill(StateRows *states, GError **error);

/* Tells the user which gaps are left in `relation`, which has some rows of the list, and how to avoid them. */
bool state_gaps_report(const StateRows *states, const char *relation, GError **error);

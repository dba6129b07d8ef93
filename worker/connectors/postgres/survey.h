/* Finds out in one statement which of many tables have not changed since their checkpoints.
 *
 * Planning a table takes a dozen statements, most of which look for changes that write no row: see definition.h and
 * history.h. A survey covers them all with an *outline*, a hash of the server's life, of the table's settings, and of
 * every row of the catalog that they read. A run that has made those checks keeps the outline in the checkpoint. While
 * it stays the same, they would find nothing, and only the rows need a look: whether any has been written since the
 * checkpoint's snapshot, and how many there are. For a table that follows the log, that tells instead.
 *
 * An outline may change for no reason, as by a GRANT. The table is then planned, which does no harm. */
#pragma once

#include "worker/interface/connector.h"

/* The `survey` hook. */
bool postgres_survey(ConnectorContext *set, GPtrArray *surveys, GError **error);

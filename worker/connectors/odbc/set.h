/* Reads a table set through ODBC as of one moment.
 *
 * No second session can join an ODBC session's snapshot. So the set asks for no snapshot holder, and one batch plans
 * and reads every table, in one transaction. A database that has no snapshots is read the same way, with a notice.
 *
 * A snapshot does not cover everything. A table that is truncated, rewritten or swapped for another after it was taken
 * may show no rows, or rows that the name never stood for. Each table is therefore checked once it has been read, and
 * such a change fails the attempt, so that the next one takes a new snapshot. */
#pragma once

#include "worker/connectors/odbc/session.h"
#include "worker/interface/connector.h"

/* The hook InspectOps.discover. */
json_t *odbc_discover(ConnectorContext *source, GError **error);

/* The hooks of SetOps. */
json_t *odbc_set_open(ConnectorContext *set, Plan *plan, GError **error);
bool odbc_set_join(ConnectorContext *set, const json_t *context, GError **error);

/* Returns the session in which to plan or read `source`. For a table of a set, that is the set's, and `*own` stays as
 * it is. Otherwise it is a new one, which is also put in `*own` for the caller to free. */
Odbc *odbc_connect(const ConnectorContext *source, Odbc **own, GError **error);

/* Call this after a table has been read in its set's snapshot. `from` is its quoted name. Fails with ERROR_TRANSIENT
 * unless the rows were those that the table had at the set's moment. */
bool odbc_set_finish_table(const ConnectorContext *table, const char *from, GError **error);

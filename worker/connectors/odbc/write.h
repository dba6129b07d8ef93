/* Writes rows to a table of an ODBC database, for a run whose target that is, or for a live write.
 *
 * The table must exist. Databases have no upsert in common, so each row is looked up by its key, and then updated or
 * inserted. */
#pragma once

#include "worker/interface/connector.h"

/* The `write` hook: inserts, updates or removes the rows of `request` in one transaction. Rows are matched by the
 * request's key, or else by the table's primary key, and with neither they are all inserted. A row that the table
 * cannot take exactly gets a `refusal`, and the others are still written. Any other failure ends the transaction. */
bool odbc_write(ConnectorContext *source, WriteRequest *request, GError **error);

/* The `remove_all` hook: deletes every row of the table that `write_settings` names. */
bool odbc_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error);

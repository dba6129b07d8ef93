/* Live writes to a PostgreSQL table, as by `tidemark write`: a few rows at a time, straight from a client.
 *
 * The rows of a run do not come this way. They are staged and published by worker/load/. */
#pragma once

#include "worker/interface/connector.h"

/* The `write` hook: inserts, updates or removes the rows of `request` in one transaction. Rows are matched by the
 * request's key, or else by the table's own. A row that the table cannot take exactly gets a `refusal`, and the others
 * are still written. Any other failure writes no row. */
bool postgres_write(ConnectorContext *source, WriteRequest *request, GError **error);

/* The `remove_all` hook: deletes every row of the table that `write_settings` names. */
bool postgres_remove_all(ConnectorContext *source, const json_t *write_settings, GError **error);

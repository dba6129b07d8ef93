/* Live writes to a PostgreSQL table, as by `tidemark write`: a few rows at a time, straight from a client.
 *
 * The outcome must be that of applying each row by itself, in order: a row that fails is refused alone, and a later row
 * sees what an earlier one did. A statement for each row is slow, so a loop in the server applies a *page* of rows with
 * one statement wherever nobody could tell the difference. The rows of a page have one *shape*, which is their list of
 * fields.
 *
 * Pages grow for as long as all goes well. A page that fails is rolled back, one that has a key twice is not applied,
 * and in both cases a shorter one is tried. For example, if row 22 of 1,000 breaks a constraint:
 *
 *     1-64 fails,  1-16 is applied,  17-32 fails,  17-20 is applied,  21-24 fails,  21 is applied,  22 is refused,
 *     23-38 is applied, and pages grow again with the distance from row 22
 *
 * A row that looks as if it will be refused, such as one with a word for a number, has a page to itself from the start.
 * Where the table could tell the difference, every page is one row. write_table.h lists those cases.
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

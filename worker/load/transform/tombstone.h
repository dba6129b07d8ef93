/* Tombstones: rows of the source that say that the row with their key has been deleted.
 *
 * The route's `deleted` says which rows they are, or else the source itself does; see load_tombstones(). They go
 * through the pipeline among the other rows, with the tag ROWS_TOMBSTONE, so that the newest word on each key wins. A
 * tombstone often has nothing but its key, and later steps must allow for that. */
#pragma once

#include "worker/load/staging/rows.h"

/* Whether the route can have tombstones, and a key by which they remove rows. */
bool tombstones_are_followed(const TableLoad *load);

/* Returns constant SQL that is true for a staged ROW_DELETE. That is a *bare* tombstone, which need have no field but
 * those of its key. Returns NULL if the run can have none. */
const char *tombstones_bare_condition(const TableLoad *load);

/* Gives the rows the tag ROWS_TOMBSTONE, if the route can have tombstones. The rows must still have the source's
 * columns. Fails with a config error if `into.deleted` does not fit the source. */
bool tombstones_tag(Rows *rows, GError **error);

bool tombstones_are_tagged(const Rows *rows);

/* Returns SQL that is true for a tombstone in Rows.relation. It is borrowed, and good until `rows` next changes. */
const char *tombstone_condition(const Rows *rows);

/* Empties Rows.versions if any tombstone has no value for the first watermark. Such a tombstone would lose against
 * every version of its row, so its source can only mean the order of its rows to tell which is the newest. */
bool tombstones_ignore_watermarks_if_lacking(Rows *rows, GError **error);

/* Removes from Rows.columns a JSON field whose mere presence makes a tombstone, as with {"@removed": {present: true}}.
 * No row that is stored has that field, so its column would hold nothing but NULLs. */
void tombstones_drop_marker_column(Rows *rows);

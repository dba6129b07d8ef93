/* Telling which ranges of a key differ between two PostgreSQL tables, from a count and a sum of hashes for each.
 *
 * Sums add up, so the source's batches may split its table in any way. A range is of the key's text, which serves any
 * type and collation. Should the two servers place a row differently, both its ranges differ, and are merely read. */
#pragma once

#include "worker/load/core/target_session.h"

/* Given the source's columns as a plan has them, returns {range, list, columns}: SQL for a row's range, a select list
 * to group by that, and its columns. Returns JSON null unless the collection copies those columns as they are. */
json_t *checksum_plan(const TableLoad *load, GError **error);

/* With the source's checksums in staging, returns {rows, filter}: how many rows the equal ranges have, and SQL for the
 * rows of the others, if there are any. */
json_t *checksum_compare(const TableLoad *load, const char *range, const char *list, GError **error);

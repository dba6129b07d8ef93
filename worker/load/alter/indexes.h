/* Gives a table the secondary indexes of its source, if its route has `indexes`.
 *
 * An index is known by its definition, which is all that follows the table's name in CREATE INDEX. Those that the
 * source has lost are dropped before the rows land, with the other quick changes of alter.h, since DROP INDEX locks
 * readers out. New ones are built once the rows are in the table. That holds up only writers.
 *
 * No index is made unique. The source has enforced that already, and here it would refuse right copies: one that keeps
 * a deleted row beside its successor, that has several tenants, or that is halfway through a swap of two values. */
#pragma once

#include "worker/load/table/table.h"

/* Returns a new list of the definitions of the indexes that Tidemark has made, and that the table is no longer to have
 * once it has the `incoming` columns. */
Names *indexes_list_stale(const Table *table, const GPtrArray *incoming);

/* Drops the indexes that have `definitions`, which may be none. Readers must have been locked out. */
bool indexes_drop(Table *table, const Names *definitions, GError **error);

/* Builds the indexes that the table lacks. One that it cannot have is left out, and the user is told once. */
bool indexes_build(Table *table, const Rows *rows, GError **error);

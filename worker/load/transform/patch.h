/* Folds the patches of each key into one row, for `mode: patch`.
 *
 * A patch is a JSON record with only the fields that have changed. In the other modes the newest row of a key wins, and
 * the older ones are dropped. That would lose the changes of the older patches, so they are merged instead. Here are
 * the records of three keys in one run, from the oldest to the newest:
 *
 *   records                                              folded row                   fields that it sets
 *   {id: 1, a: 1}   {id: 1, b: 2}   {id: 1, a: 3}        {id: 1, a: 3, b: 2}          id, a, b
 *   {id: 2, a: 1}   tombstone                            the tombstone
 *   {id: 3, a: 1}   tombstone       {id: 3, b: 2}        {id: 3, b: 2}                all
 *
 * The list of fields travels in the tag ROWS_FIELDS, by which rows_new_value_sql() keeps the table's value in every
 * other column. So a field that is absent stays as it is, and one that is null becomes NULL. For key 3, nothing of the
 * table's row outlives the tombstone, so the patch sets every column, and `a` becomes NULL. */
#pragma once

#include "worker/load/staging/rows.h"

/* Stores one row for each key in a scratch table, and points `rows` at it. The rows must be JSON records, and the route
 * must have a key. The records that were merged into others count as superseded. Fails only if the database does. */
bool patches_fold(Rows *rows, GError **error);

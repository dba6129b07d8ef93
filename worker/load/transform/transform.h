/* Applies a route's stages, which lead from the source's columns to the table's.
 *
 * A stage (see TransformStage) has up to three parts, which apply in this order:
 *
 *   1. a `condition`, which leaves rows out;
 *   2. a `projection`, which computes new columns, or a `transformer`, which is a program that does so;
 *   3. a `shape`, which casts the rows to a declared list of columns.
 *
 * All but a transformer only add a step to the query in Rows, which convert.h runs later. A row for which an expression
 * fails is therefore rejected there. select_rows.h calls this module. */
#pragma once

#include "worker/load/staging/rows.h"

/* Whether the route has any stage. */
bool transform_is_wanted(const TableLoad *load);

/* Finds the mistakes in the route's stages, and in the collection's `columns`, that show before any row is read.
 * Staging must exist. Changes nothing, and fails with a config error about the setting that is wrong. */
bool transform_check(const TableLoad *load, GError **error);

/* Applies the route's stages to `rows`, and gives them the columns that result. Where the columns are inferred and no
 * row is left to infer them from, it sets Rows.columns to NULL and Rows.count to 0. Fails with a config error if a
 * stage does not fit the rows' columns, or with a transformer's error. */
bool transform_rows(Rows *rows, GError **error);

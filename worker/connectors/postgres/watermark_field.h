/* What both kinds of scan need to know of a relation's watermark fields: how far each may move in this run, and how to
 * select the rows from a position on.
 *
 * A run's "bound" for a field is the highest value that its checkpoint may take. It is fixed at planning, because one
 * row with a stamp in the future would otherwise move the checkpoint past all the rows that are still to come. */
#pragma once

#include "common/base/watermark.h"
#include "worker/connectors/postgres/relation.h"

/* Puts each watermark field's bound into the plan's accumulator. Returns a new array with a SQL expression of type text
 * for each field, which batches select to learn its highest value. That is NULL::text for one that must not move.
 *
 * Unless changes are found `by_xmin`, fails with a config error for a field that is not a time or a number. */
json_t *watermark_field_fix_bounds(const Relation *relation, bool by_xmin, Plan *plan, GError **error);

/* Returns a newly allocated SQL condition for the rows in which any watermark field is NULL, or is at or after its
 * value in `positions` less the lookback. `positions` is {field: value}, or NULL. If a field has no position or is no
 * column, the condition is "true". */
char *watermark_field_build_filter(const Relation *relation, const json_t *positions, Lookback lookback);

/* Returns the lowest value of `field` among the rows that meet the SQL condition `filter`, as a new JSON string, or
 * JSON null if they have none. Fails only if the database does. */
json_t *watermark_field_find_lowest(const Relation *relation, const char *field, const char *filter, GError **error);

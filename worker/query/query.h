/* A live query, with the source's own names in place of those of `live.fields`:
 *
 *   select    [{name, field}]; absent for all
 *   where     [{field, op, value, phrase}], all of which must hold
 *   group     [{name, field}]
 *   measures  [{name, function, field}]; absent unless it has any, or a group
 *   order     [{name, field, descending}]. With measures, `name` is that of a column of the result
 *   limit
 *   exists    only whether there is a row is wanted
 *   types     {field: type} that the settings declare
 *   named     every field that it names
 *   fields    the same, unless it wants them all
 *   pushdown  the source may be given any of this
 *
 * The same query gives the same answer wherever it is applied: text is compared by its bytes, and floats are summed
 * as decimals. */
#pragma once

#include "common/base/json.h"

/* From the parameters of a method. `settings` are those of the live read, and `fields` is live.fields or NULL. */
json_t *query_parse(const json_t *params, const json_t *settings, const json_t *fields, GError **error);

/* The capability that it needs beside read, "count" or "evaluate"; or NULL. */
const char *query_find_hook(const json_t *query);

/* As an installed connector is given it. */
json_t *query_describe(const json_t *query, bool with_order);

/* A phrase for each of its steps. */
json_t *query_list_steps(const json_t *query);

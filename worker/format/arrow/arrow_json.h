/* Writes one value of an Arrow array as JSON text, losing no digit of it.
 *
 *   Arrow                        JSON
 *   integer, decimal, float      a number; but "NaN", "Infinity" and "-Infinity" are strings
 *   binary                       a string in the hex form of bytea, as "\\x00ff"
 *   date, timestamp              a string as PostgreSQL spells it, in UTC if the type has a zone
 *   struct                       an object
 *   list, map                    an array; each entry of a map is an object of its key and its value */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "worker/format/arrow/c_data.h"

/* Appends the value at `index` of `array`, whose type is `schema`, to `out`. Fails for a type that is not supported,
 * and for a time outside the years 1 to 9999. `out` may then hold part of the value. */
bool arrow_json_append(GString *out, const struct ArrowSchema *schema, const struct ArrowArray *array, int64_t index,
                       GError **error);

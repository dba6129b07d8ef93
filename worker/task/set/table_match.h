/* Chooses the tables of a table set, by the globs of its setting `tables`. */
#pragma once

#include "common/config/set_table.h"

/* A table that has matched. */
typedef struct {
    SetTable *table;
    int64_t bytes; /* roughly its size, or negative if the source does not say */
} TableMatch;

/* Returns a new array of TableMatch, for those of `tables` that a glob matches. `tables` is from the connector's
 * `discover` hook. Fails if two of them have one name, or if a glob or an entry of `exclude` matches nothing. */
GArray *table_match_all(const Collection *set, const json_t *tables, GError **error);

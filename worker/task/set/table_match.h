/* Chooses the tables of a table set, by the globs of its setting `tables`, and decides what each is called.
 *
 * A table is *qualified* if the globs can match in more than one schema, whether or not they do today. It is then the
 * collection SET.SCHEMA.TABLE, and keeps its schema in the target. A table that the set has had before stays as it was,
 * so that neither a change of the globs nor an upgrade renames it or makes a second copy of it. For example:
 *
 *   tables               source         collection        target
 *   sales.*              sales.orders   app.orders        public.orders
 *   then sales.*, hr.*   sales.orders   app.orders        public.orders
 *                        hr.people      app.hr.people     hr.people */
#pragma once

#include "common/config/set_table.h"

/* A table that has matched. */
typedef struct {
    SetTable *table;
    int64_t bytes; /* roughly its size, or negative if the source does not say */
} TableMatch;

/* Returns a new array of TableMatch, for those of `tables` that the globs take in. `tables` is from the connector's
 * `discover` hook, and `known` is the result of tidemark.table_set_list_known(), or NULL. Adds to `notices` what the
 * user should know.
 *
 * Fails if two tables would be one collection or land in one table. Also fails if a glob, an override or an entry of
 * `exclude` matches nothing, unless it matches a table that has gone. */
GArray *table_match_all(const Collection *set, const json_t *tables, const json_t *known, Names *notices,
                        GError **error);

/* Returns a new array with the settings of those among `matches` that ask for the source's log. */
json_t *table_match_list_log_settings(const Collection *set, const GArray *matches);

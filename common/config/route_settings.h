/* A collection's `into`, resolved to routes: one for each table that it loads, however many shapes lie between.
 *
 * A route has the settings of an `into`, always with `schema` and `table`, and in place of its transforms
 *
 *   setting  the path of the collection's own entry, for errors
 *   stages   [{setting, condition, projection, transformer, columns}] in order; `columns` are those of a shape */
#pragma once

#include "common/base/json.h"
#include "common/config/setting.h"

extern const Setting INTO_SETTINGS[], SHAPE_SETTINGS[];

/* Checks the section `shapes`, which may be NULL. Errors name their setting from that section down. */
json_t *shapes_parse(const json_t *given, GError **error);
/* The array of routes. `given` and `defaults` are as the file has them, or NULL. */
json_t *into_resolve(const char *default_table, const json_t *given, const json_t *defaults, const json_t *shapes,
                     GError **error);
/* What of them gives a checkpoint its meaning. */
json_t *into_identity(const json_t *routes);

/* {field: {type, default, name}} from a `columns`. */
json_t *columns_parse(const json_t *given, GError **error);
/* The name that a field gets in a table, by a collection's `settings`, which may be NULL. One that PostgreSQL would cut
 * or refuse ends in a hash. */
char *field_column_name(const json_t *settings, const char *field);

/* Whether a route asks for rows to be removed. */
bool route_deletes(const json_t *route);

/* These are for connectors, about all of a collection's routes. With a NULL `value`, any will do. */
bool into_any(const json_t *collection, const char *setting, const char *value);
bool into_removes_absent(const json_t *collection);
/* The source's fields that the settings name as a key, or NULL. */
const json_t *into_source_key(const json_t *collection);
/* Whether a row that is read twice surely meets itself by a key, given whether the source has one. */
bool into_is_keyed(const json_t *collection, bool source_has_key);

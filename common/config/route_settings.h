/* Checks a collection's `into` and the file's `shapes`, and resolves them to routes: one for each table that the
 * collection loads, however many shapes lie on the way.
 *
 * For example, a collection has `into: {shape: contact, projection: P}`, and the shape `contact` has
 * `into: [{table: people}, {table: leads, condition: C}]`. That makes two routes:
 *
 *     {table: people, stages: [{projection: P, columns: the shape's}]}
 *     {table: leads,  stages: [{projection: P, columns: the shape's}, {condition: C}]}
 *
 * A route has the settings of the entries on its way, of which the earliest wins, and always `schema` and `table`. It
 * and each stage also have `setting`, which is the path of their entry, for errors. route.h decodes a route. */
#pragma once

#include "common/base/codec.h"
#include "common/config/setting.h"

extern const Setting INTO_SETTINGS[];
extern const Setting SHAPE_SETTINGS[];

/* Checks the section `shapes`, which may be NULL. An error's setting is a path from the top of the file. */
json_t *shapes_parse(const json_t *given, GError **error);

/* Returns the array of routes. `given` and `defaults` are the collection's `into` and that of the section `defaults`,
 * as the file has them. Either may be NULL. */
json_t *into_resolve(const char *default_table, const json_t *given, const json_t *defaults, const json_t *shapes,
                     GError **error);

/* Fails if a route's `mode` does not go with its other settings or the collection's, which have been resolved. */
bool into_check_modes(const json_t *settings, GError **error);

/* Whether no rows may be loaded into `schema`. */
bool into_is_reserved_schema(const char *schema);

/* Returns those settings of the routes that give a checkpoint its meaning. */
json_t *into_identity(const json_t *routes);

/* Returns {field: {type, default, name}} for a setting `columns`, in which a type alone may stand for such a map. */
json_t *columns_parse(const json_t *given, GError **error);

/* As route_removes_rows(), for a route that has not been decoded. */
bool route_deletes(const json_t *route);

/* As collection_removes_missing(), for the settings that a connector's `check_collection` is given. */
bool into_removes_missing(const json_t *settings);

/* Tells which columns are the key of a route's table.
 *
 * A route that has no `key` of its own takes the source's. Its transforms may rename, compute or drop columns, so each
 * field of the source's key is followed through them. With the key [id]:
 *
 *   projection: {number: id, total: net + tax}      the table's key is [number]
 *   projection: {number: id % 100}                  it has none, since two ids may give one number
 *   transformer: ./enrich                           it has none, since a program may give anything
 *
 * These functions look only at the settings and the plan, and never at a database. */
#pragma once

#include "worker/load/core/target_session.h"

/* Returns the name of the table's column that holds the source's `field` unchanged, or NULL if none does. The name is
 * newly allocated. */
char *route_key_follow_field(const TableLoad *load, const char *field);

/* Returns the route's key as a new list, which is empty if it has none. Where a transform changes the columns, the list
 * names the table's columns. Otherwise it may name the source's fields, which columns_require() accepts too. The
 * columns of a `scope` are not in it. */
Names *route_key_find(const TableLoad *load);

/* Whether the route goes by the source's own key, and the source promises that this is never NULL or repeated. */
bool route_key_is_unique_at_source(const TableLoad *load);

/* Returns SQL that is true if the rows `t` and `s` agree in all columns of `key`. Newly allocated. */
char *route_key_join_condition(const Names *key);

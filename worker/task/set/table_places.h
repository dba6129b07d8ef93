/* Sees to it that each table of a set has a collection and a place in the target of its own, before any is read.
 *
 * This knows only the set itself. That another collection writes one of its tables shows in the target, and
 * choose_policy.h refuses it there. */
#pragma once

#include "common/config/set_table.h"

/* What has been claimed so far. Each value is the path of the source's table that has claimed the key. */
typedef struct {
    const Collection *set;
    json_t *collections; /* by first name */
    json_t *targets;     /* by schema, table and tenant */
} TablePlaces;

TablePlaces table_places_new(const Collection *set);
void table_places_clear(TablePlaces *places);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TablePlaces, table_places_clear)

/* Fails with a config error if an earlier table has the same collection or the same place, or if the settings that are
 * derived for `table` cannot work. */
bool table_places_claim(TablePlaces *places, const SetTable *table, GError **error);

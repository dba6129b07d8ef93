/* The last step of parsing tidemark.yaml: whatever can only be checked among collections, and not in one alone.
 *
 * Collections refer to each other by name, through `for_each`, `backfill` and `then`. They are also related when they
 * write the same table, or when one writes back what another loads. A task is sent the settings of its own collection
 * only, so what it needs to know about the others is copied into those settings here. */
#pragma once

#include "common/base/error.h"

/* Takes {name: entry} of the collections from config_parse(), and checks how they relate. Returns a new object of the
 * same entries, ordered so that each `for_each` parent comes before its children. Fails with a config error about a
 * setting under collections.NAME.
 *
 * The entries' settings are changed in place, and are stored that way. A collection may get
 *
 *     parent       {collection, schema, table, scope, marks}: where the rows of the collection that its `for_each`
 *                  names are, and whether deleted ones stay there with a mark.
 *     partner      The first name of its `backfill`, or of the feed whose backfill it is. The two share their table.
 *     backfill_of  The present name of the feed whose backfill it is. It then loses its own schedules.
 *     twin         {collection, table}: its two-way partner, which loads the table that this one writes back.
 *
 * and each of its routes may get
 *
 *     twin         {collection, removes}: the two-way partner that writes this route's table back.
 *     is_shared    True if another route writes the same rows of its table. */
json_t *references_resolve(const json_t *collections, GError **error);

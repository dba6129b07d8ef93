/* What can only be settled among collections: which of them refer to others, and which share a table. */
#pragma once

#include "common/base/error.h"

/* Takes config_parse()'s entries, and returns a new object of them with each parent before its children. Adds
 * to their settings
 *
 *   parent       {collection, schema, table, scope, marks}, for a `for_each` that names a collection
 *   partner      the first name of its `backfill`, or of the feed whose backfill it is; the two write as one
 *   backfill_of  the name of that feed
 *   twin         {collection, table}: the one that loads the table which it writes back. That route gets
 *                {collection, removes}
 *
 * and to each route `is_shared`, if another collection writes its table too. */
json_t *config_resolve_references(const json_t *collections, GError **error);

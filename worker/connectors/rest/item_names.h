/* Names the items of `for_each`, and finds each item's stored checkpoint by its name.
 *
 * An item is named by all of its values, so that one that changes is read afresh. A secret value stands in the name as
 * a keyed hash. The same item may have been stored under another name:
 *
 *   shop="a" token="#1f0c9be27a6d4403"                     its name now
 *   shop="a" token="abcd"                                  before its token was known to be secret
 *   shop="#ac8d8342bbb2362d" token="#77b1e0c5d2a94f68"     after target migration 3, which hashed every string
 *   shop="a" token="#905d3c11e8b7fa26"                     before its token was rotated
 *
 * So a checkpoint is looked for in three steps.
 *
 * 1. Under the item's name.
 * 2. By its *fingerprint*, which is the name with every string hashed as that migration does it. The first three names
 *    above all have the fingerprint shop="#ac8d8342bbb2362d" token="#77b1e0c5d2a94f68".
 * 3. By its *identity*, which is the fingerprint with the credentials blanked. All four names have the identity
 *    shop="#ac8d8342bbb2362d" token="#****************". This step counts only if exactly one item and exactly one
 *    stored name have that identity. Otherwise an item could start from the checkpoint of another. */
#pragma once

#include "common/base/json.h"

typedef struct ItemNames ItemNames;

/* `credentials` is an array of the fields that may change without making another item. `checkpoints` is
 * {name: checkpoint}, from ConnectorContext.read_positions. Either may be NULL. Borrows its arguments. */
ItemNames *item_names_new(const char *state_key, const json_t *credentials, const json_t *checkpoints);
void item_names_free(ItemNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemNames, item_names_free)

/* Adds an item, given {field: JSON text} of all its values, and of those that are secret. Returns its name, newly
 * allocated, or NULL if an equal item has been added before. */
char *item_names_add(ItemNames *names, const json_t *values, const json_t *secret_values);

/* Returns a copy of the checkpoint of the item `name`, or NULL if it has none. Call it only after all items are added.
 *
 * A checkpoint that was found under another name gets the SHA-256 of that name as its member `replaces`, by which
 * publishing removes the old row. `*is_rotated` says whether that name had another credential. */
json_t *item_names_find_checkpoint(ItemNames *names, const char *name, bool *is_rotated);

/* The names of the items of `for_each`, and finding each item's stored position.
 *
 * An item is named by all of its values, so that one that changes is read afresh. A secret value stands in the name as
 * a keyed hash. The same item may have been stored under another name:
 *
 *   shop="a" token="#1f0c9be27a6d4403"                     its name now
 *   shop="a" token="abcd"                                  before its token was known to be secret
 *   shop="#ac8d8342bbb2362d" token="#77b1e0c5d2a94f68"     after target migration 3, which hashed every string
 *   shop="a" token="#905d3c11e8b7fa26"                     before its token was rotated
 *
 * So names are compared by their fingerprints, in which every string is hashed as that migration does it. The first
 * three have one fingerprint. The last differs only in a credential. It is taken for the same item if no other item,
 * and no other stored name, has the same remaining values. */
#pragma once

#include "common/base/json.h"

typedef struct ItemNames ItemNames;

/* `credentials` is an array of the fields that may change without making another item, and `positions` is from
 * ConnectorContext.read_positions. Either may be NULL. Borrows its arguments. */
ItemNames *item_names_new(const char *state_key, const json_t *credentials, const json_t *positions);
void item_names_free(ItemNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemNames, item_names_free)

/* Adds an item, given {field: JSON text} of all its fields and of the secret ones. Returns its name, borrowed, or NULL
 * if an equal item has been added. */
const char *item_names_add(ItemNames *names, const json_t *fields, const json_t *secret);

/* Once all items are added: returns a copy of an item's position, or NULL if it has none. A position that was found
 * under another name has the SHA-256 of that name as `replaces`, by which publishing removes the old row. Sets
 * `*is_rotated` if that name had another credential. */
json_t *item_names_find_position(ItemNames *names, const char *name, bool *is_rotated);

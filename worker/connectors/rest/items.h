/* The items of `for_each`: the shops, projects or accounts that one request is repeated for.
 *
 * Items come from a list in the settings, or from the rows of another collection's table. Each has listings of its own,
 * and a checkpoint of its own, so that a new item is read from the start while the others go on where they were. There
 * may be very many, so their checkpoints are kept in the target, as its "positions", under each item's name.
 *
 * An item's fields often hold a credential, such as one token for each shop. Batch specs, accumulators and positions
 * are all stored in clear, so no secret may appear in them. Take this collection:
 *
 *   for_each: [{shop: a, token: abcd, note: north}]
 *   request: {path: "/${parent.shop}/orders", headers: {Authorization: "Bearer ${parent.token}"}}
 *
 * 1. Only the fields that the request or `add` uses are kept, so `note` is dropped. See item_fields.h.
 * 2. `token` is found to be secret, and is encrypted. `shop` stays in clear.
 * 3. The item is named by its values, with a keyed hash in place of each secret. See item_names.h.
 * 4. Its checkpoint is looked up under that name, or under a name that it had before.
 *
 * The spec of each of its batches then begins:
 *
 *   {"item": "shop=\"a\" token=\"#1f0c9be27a6d4403\"", "parent": {"shop": "\"a\""}, "sealed_fields": {"sealed": "..."}}
 *
 * Values are carried as JSON text throughout, so that a large id keeps every digit. */
#pragma once

#include "worker/connectors/rest/listing_spec.h"
#include "worker/connectors/rest/settings.h"

/* Owns its members. */
typedef struct {
    char *name;
    json_t *plain_fields;  /* {field: JSON text}, without the fields that may be secret */
    json_t *sealed_fields; /* the fields that may be secret, encrypted; NULL if there are none */
    json_t *checkpoint;    /* where the last run left the item; NULL to read it from the start */
} ForEachItem;

/* Checks a collection's `for_each`, `add` and `tree`. A failure is a config error about a setting. */
bool items_check(const RestSettings *settings, GError **error);

/* Returns a new array that owns a ForEachItem for each item. Equal items count once, and an item that lacks a value
 * for the request is left out. A collection with no `for_each` gets one item whose members are all NULL.
 *
 * `checkpoints` is {name: checkpoint} from ConnectorContext.read_positions, or NULL. Sentences for the user are added
 * to the array `notices`, unless that is NULL. Fails if the parent collection's table cannot be read. */
GPtrArray *items_list(const ConnectorContext *source, const RestSettings *settings, const json_t *checkpoints,
                      json_t *notices, GError **error);

/* Returns a spec for reading all of an item, which borrows from the item. */
ListingSpec items_make_spec(const ForEachItem *item);

/* Returns a new object of all the fields of a spec's item, as {field: JSON text}, and registers the secret ones for
 * redaction. It is empty if the spec has no item. Fails if the fields were encrypted under another key. */
json_t *items_open_fields(const ConnectorContext *source, const ListingSpec *spec, GError **error);

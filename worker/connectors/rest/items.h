/* The items of `for_each`, each of which has a listing and a position of its own.
 *
 * An item's fields often hold a credential, such as one token for each shop. Batch specs, accumulators and positions
 * are stored in clear, so a field that may be secret goes into a spec encrypted, and into the item's name as a keyed
 * hash:
 *
 *   {"item": "shop=\"a\" token=\"#1f0c9be27a6d4403\"", "parent": {"shop": "\"a\""}, "sealed_fields": {"sealed": "..."}}
 */
#pragma once

#include "worker/interface/connector.h"

/* Checks a collection's `for_each`, and the settings that add fields to its records. */
bool items_check(const json_t *collection, GError **error);

/* Returns the start of a spec for each item, or one empty spec for a collection with no `for_each`.
 *
 * `positions` is from ConnectorContext.read_positions, or NULL. An item that has one of them gets it as `position`.
 * Sentences for the user are added to `notices`, which may be NULL. */
json_t *items_list(const ConnectorContext *source, const json_t *positions, json_t *notices, GError **error);

/* Returns {field: JSON text} with all fields of a spec's item, and registers the secret ones for redaction. Fails if
 * they were encrypted under another key. */
json_t *items_open(const ConnectorContext *source, const json_t *spec, GError **error);

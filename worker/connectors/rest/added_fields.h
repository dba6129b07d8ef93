/* The fields that a collection adds to each record before it is staged.
 *
 * `add` copies a value from the record's item of `for_each`, or lifts one from deeper in the record:
 *
 *   add: {shop: parent.shop, updated: record.meta.updated}
 *
 * In a `tree`, each record also gets its parent and its path; see tree_reader.h. */
#pragma once

#include "worker/connectors/rest/listing_spec.h"
#include "worker/connectors/rest/settings.h"

typedef struct AddedFields AddedFields;

/* Prepares the fields for the listing that `spec` describes, and borrows `settings` and `spec`. `item_fields` is from
 * items_open_fields(). To check the settings, pass a zeroed spec and NULL.
 *
 * Fails with a config error if the collection's `add` or `tree` is wrong. */
AddedFields *added_fields_new(const RestSettings *settings, const ListingSpec *spec, const json_t *item_fields,
                              GError **error);
void added_fields_free(AddedFields *added);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddedFields, added_fields_free)

/* Returns a new array of the names of the item's fields that `add` copies, each once, in the order of `add`. */
json_t *added_fields_list_item_fields(const AddedFields *added);

/* Adds the fields to the open record of `records`, whose JSON is `text`. Call it from a RecordHook. If the record is a
 * folder of a tree, appends a spec for listing it to the array `folder_specs`, unless that is NULL.
 *
 * Fails with a config error if `add` would overwrite another value of the record, and as tree_reader.h describes. */
bool added_fields_apply(AddedFields *added, JsonRecords *records, const char *text, size_t size, json_t *folder_specs,
                        GError **error);

/* The settings `mask`, `mask_key` and `mask_optional`, which hide the values of private fields.
 *
 * An *entry* of `mask` is a field's name, the name of its column, or a path into JSON, together with a method.
 * worker/task/field_filter.h carries the entries out, and worker/load/alter/remask.h applies new ones to old rows. */
#pragma once

#include "common/config/collection.h"

typedef enum { MASK_NONE, MASK_HASH, MASK_REDACT } MaskMethod;

/* Returns the method that the value of an entry names. Any other value, and NULL, is MASK_NONE. */
MaskMethod mask_method_of(const json_t *value);

/* Checks the masks in a collection's parsed settings, against each other and against the other settings. */
bool mask_check_settings(const json_t *settings, GError **error);

/* Makes every entry of `mask` optional, in settings that are used for another table than they were written for. */
void mask_make_optional(json_t *settings);

bool collection_has_masks(const Collection *collection);

/* Returns how the source's `field` is masked as a whole, by an entry with that name or with its column's. */
MaskMethod collection_find_mask(const Collection *collection, const char *field);

/* Returns a new list of the entries that must match a field, which are those that `mask_optional` does not list. */
Names *collection_list_required_masks(const Collection *collection);

/* Fails if the source's `field` has no mask, but differs from an entry only in case. Another table or record may have
 * the entry's very name, so that the entry seems to be right while this field lands raw. */
bool mask_check_case(const Collection *collection, const char *field, GError **error);

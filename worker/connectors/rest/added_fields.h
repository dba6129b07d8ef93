/* The fields that a collection adds to each record: those of `add`, and in a `tree` its parent and its path. A
 * folder in a tree also becomes a batch. */
#pragma once

#include "worker/format/json/json_records.h"

extern const Setting TREE_SETTINGS[];

typedef struct Additions Additions;

/* `spec` is a batch's, and `parent` is from items_open(). Both are NULL just to check the settings. Borrows
 * `collection` and `spec`. */
Additions *additions_new(const json_t *collection, const json_t *spec, const json_t *parent, GError **error);
void additions_free(Additions *additions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Additions, additions_free)

/* Appends to the array `names` each field of a parent that they need, unless it is there. */
void additions_list_parent_fields(const Additions *additions, json_t *names);

/* For a RecordHook. If the record is a folder, appends a spec for it to `added`, unless that is NULL. */
bool additions_apply(Additions *additions, JsonRecords *records, const char *text, size_t size, json_t *added,
                     GError **error);

/* Reads a `tree`: an API that lists one folder at a time.
 *
 * A run begins with one batch, which lists the root. Each record that matches `tree.folder` adds a batch that lists
 * that folder, so the folders are read in parallel. Every record also gets two fields that say where it is. In the
 * folder with the id 7 and the path /docs:
 *
 *   {"id": 9, "name": "a/b.txt"}  becomes  {"id": 9, "name": "a/b.txt", "parent_id": 7, "path": "/docs/a\\/b.txt"}
 *
 * added_fields.h calls this for each record, so that a record is parsed only once for both. */
#pragma once

#include "worker/connectors/rest/listing_spec.h"
#include "worker/connectors/rest/settings.h"

typedef struct TreeReader TreeReader;

/* Makes a reader for the records of the folder that `spec` lists. Borrows both arguments. Fails with a config error if
 * the collection's `tree` is wrong, or does not fit its other settings. */
TreeReader *tree_reader_new(const RestSettings *settings, const ListingSpec *spec, GError **error);
void tree_reader_free(TreeReader *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeReader, tree_reader_free)

/* Forgets the last record, and has `stream` pick out the next one's id, its name, and what tells if it is a folder. */
void tree_reader_watch(TreeReader *tree, JsonStream *stream);

/* Once the open record of `records` has been through that stream, gives it its parent and its path, unless it has such
 * fields. If it is a folder, appends a spec for listing it to the array `folder_specs`, unless that is NULL.
 *
 * Fails with ERROR_DATA if the record has no id or no name, and with ERROR_PERMANENT if the folders would never end. */
bool tree_reader_place_record(const TreeReader *tree, JsonRecords *records, json_t *folder_specs, GError **error);

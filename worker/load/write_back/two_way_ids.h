/* The ids that the other side of a two-way sync gives to the rows that the write-back creates.
 *
 * Where the table is keyed by those ids, the user cannot know the key of a new row, and gives it a placeholder or
 * leaves it NULL. The next load would then bring the created row as a second one. So the load first *adopts* the row:
 * it gives the user's row its id, and moves the remote image to that key.
 *
 *                             table          remote image                      other side
 *   the user adds a row       -1, Ann
 *   after the write-back      -1, Ann        -1, Ann, created with the id 57   57, Ann
 *   after the load            57, Ann        57, Ann                           57, Ann
 *
 * The row's entry in the outbox is deleted, since its key is gone. The next write-back makes another from the image.
 *
 * A row with no image is created, so each loaded row must have one. That is not so if the table was loaded before the
 * write-back was added. The write-back then refuses to run, and the next load is a complete read, which makes the
 * images and sets TableRecord.has_images. */
#pragma once

#include "worker/load/table/table.h"

/* For the collection that loads the table. */

/* Returns the one of the rows' columns that holds the source's `field` unchanged. Returns NULL if none does, or if
 * `field` is NULL. */
const Column *two_way_ids_find_column(const Rows *rows, const char *field);

/* Whether the partner needs ids, and the table has been loaded without remote images. */
bool two_way_ids_lack_images(const Table *table);

/* Takes a detour to a complete read if the table lacks images, and this run would not make them. */
bool two_way_ids_require_complete_read(Table *table, GError **error);

/* For the complete read of a table that lacks images. Gives one to each row of the table that has an id, and that is
 * not among `rows`. The other side has removed such a row, and it must not be taken for the user's new one. */
bool two_way_ids_image_absent_rows(const Rows *rows, GError **error);

/* Sets TableRecord.has_images, after `rows` have been applied. */
void two_way_ids_note_images(Table *table, const Rows *rows);

/* Adopts the rows that the partner has created since the last load. Fails with ERROR_CONFIG if the partner needs ids,
 * and no column has them. */
bool two_way_ids_adopt(const Rows *rows, GError **error);

/* For a collection that writes back, before its rows go through the pipeline. */

/* Fails with ERROR_CONFIG if the write-back creates rows, and the partner has loaded some without remote images. */
bool two_way_ids_check_images(const TableLoad *load, GError **error);

/* Waits for a load that is adopting rows, and keeps the next one out until the transaction ends. Then drops the staged
 * rows whose key the table no longer has, since a row that was adopted after it was read would be created again. */
bool two_way_ids_drop_adopted(const TableLoad *load, GError **error);

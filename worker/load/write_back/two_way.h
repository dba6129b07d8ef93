/* A two-way sync: one collection loads a table from a system, and its *two-way partner* writes that table back to it.
 *
 * Left to themselves, the two would undo each other's work. The load would overwrite an edit that is yet to be sent,
 * and the write-back would send every loaded change back to where it came from. Comparing the table with the other side
 * shows that they differ, but not which of them has changed. So both keep a third copy of each row, its *remote image*:
 * what the other side held when it was last read or written. The images are stored in tidemark_load.heard.
 *
 *   The load changes only the columns in which the other side differs from the image.
 *   The write-back sends only the rows in which the table differs from the image.
 *
 * For example, a user edits the phone in the table, while the name is changed on the other side:
 *
 *                            table         remote image    other side
 *   at first                 Ann, 111      Ann, 111        Ann, 111
 *   after the two edits      Ann, 222      Ann, 111        Anna, 111
 *   after the load           Anna, 222     Anna, 111       Anna, 111      only the name has changed there
 *   after the write-back     Anna, 222     Anna, 222       Anna, 222      only the phone is sent, if a PATCH can do so
 *
 * All three now agree, so later runs write nothing. Where both sides have changed one column, the other side wins if
 * the load comes first, and the value that it overwrites is kept in tidemark_load.conflict. So is an unsent edit of a
 * row that the other side has removed.
 *
 * Removals follow the same rule. A row that has an image and is not in the table was removed by the user, so the load
 * does not put it back. A row that is in the table and has no image is the user's new one, so the load does not delete
 * it. two_way_ids.h says how such a row gets the key that the other side gives it. */
#pragma once

#include "worker/load/apply/apply.h"

/* For the collection that loads the table. */

/* Whether the rows are for the table of a two-way sync, and have the key that it needs. */
bool two_way_is_active(const Rows *rows);

/* Does what apply_to_table() does, for such rows, but spares the user's changes that are yet to be sent. It changes and
 * drops some of `rows` to that end, and it brings the remote images up to date. */
bool two_way_apply(const Policy *policy, const Table *table, Rows *rows, ApplyCounts *applied, GError **error);

/* For a collection that writes back. Each returns newly allocated SQL, which also serves one that has no partner. */

/* Returns an expression on a jsonb column `origin`, which holds one of the table's rows as it was read. Its value is
 * {key, image, created_as}: the row's key as the remote images have it, and those of its columns that the route reads.
 * With no partner, the value is NULL. Fails only if the database does. */
char *two_way_describe_origin(const TableLoad *load, GError **error);

/* Returns a JSON literal of {field: column}. Each field may be left out of a record that is sent, if the table's column
 * is as the remote image has it. That keeps the write from undoing an edit of that field on the other side. */
char *two_way_list_optional_fields(const Rows *rows);

/* Returns a JSON literal of {field: column}, for all fields of a record that can be traced to the table. */
char *two_way_list_traced_fields(const Rows *rows);

/* Returns an expression on a remote image `h` for the outbox's column `loaded_record`. `omitted` is SQL for an array of
 * the fields to leave out of it. */
char *two_way_loaded_record_sql(const Rows *rows, const char *omitted);

/* Needs a partner. Makes the table `images`, with the tid, the key and the image of each row that the user has removed,
 * and that has no entry in the outbox. Sets `*count` to how many they are. */
bool two_way_list_unseen_removals(const TableLoad *load, const char *images, int64_t *count, GError **error);

/* A two-way sync: one collection loads a table from a system, and its twin writes that table back to it.
 *
 * Both keep tidemark_load.heard, an image of what the other side holds of each row. A load changes only the columns in
 * which the other side differs from that image, so it spares an edit that is yet to be sent. A write-back sends only a
 * row that differs from it, so nothing is echoed. Where both sides changed one column, the other side wins. */
#pragma once

#include "worker/load/apply/apply.h"

/* Whether the rows are for the table of a two-way sync, and have the key that it needs. */
bool two_way_is_active(const Rows *rows);

/* As apply_to_table(), for such rows. */
bool two_way_apply(const Policy *policy, const Table *target, Rows *rows, ApplyCounts *applied, GError **error);

/* For the collection that writes back. SQL, newly allocated: the owner of its twin's images, and {key, image} for the
 * source's record `origin`. The image has the columns that the route reads. */
char *two_way_find_owner(const TableLoad *load);
char *two_way_describe_origin(const TableLoad *load, GError **error);

/* SQL for {field: column} of the fields that may be left out of a row where their column has not changed. */
char *two_way_list_optional(const Rows *rows);

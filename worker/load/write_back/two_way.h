/* A two-way sync: one collection loads a table from a system, and its twin writes that table back to it.
 *
 * Both keep tidemark_load.heard, an image of what the other side holds of each row. A load changes only the columns in
 * which the other side differs from that image, so it spares an edit that is yet to be sent. A write-back sends only a
 * row that differs from it, so nothing is echoed. Where both sides changed one column, the other side wins. */
#pragma once

#include "worker/load/apply/apply.h"

/* As apply(), which is all that it does for a route with no twin. */
bool twin_apply(const Policy *policy, const Table *target, Rows *rows, ApplyCounts *applied, GError **error);

/* SQL that is true for the rows of `t` that the other side has had. Newly allocated. */
char *twin_find_known(const Rows *rows);

/* For the collection that writes back. SQL, newly allocated: the owner of its twin's images, and {key, image} for the
 * source's record `origin`. The image has the columns that the route reads. */
char *twin_find_owner(const TargetSession *load);
char *twin_describe_origin(const TargetSession *load, GError **error);

/* SQL for {field: column} of the fields that may be left out of a row where their column has not changed. */
char *twin_list_optional(const Rows *rows);

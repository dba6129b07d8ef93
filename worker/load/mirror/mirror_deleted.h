/* Finds the rows that a mirror must lose, for a read of the source's log, which lists the deleted ones.
 *
 * The rows in question become Policy.suspects, as in mirror.h, and each goes unless the run brings its key. They are
 * those that the list names. A changed row is one too, if it may have stopped meeting a condition, or if the table's
 * key is another than the one by which the log knows it. With no key, each listed row stands for one equal row. */
#pragma once

#include "worker/load/apply/apply.h"
#include "worker/load/mirror/mirror_search.h"

/* Sets Policy.suspects, unless no row can have gone. Has the run read everything if the list does not show which. */
bool mirror_deleted_find(MirrorSearch *mirror, GError **error);

/* After the rows of any read are applied: if it was of the log, and the table may have taken two of the source's keys
 * for one, has the run read everything. That read fails if it is so. */
bool mirror_deleted_check_keys(Table *table, const Rows *rows, const Policy *policy, const ApplyCounts *counts,
                               GError **error);

/* For the converted rows of a write-back, which has no table: sets `*keys` to a scratch table of the keys in question,
 * or to NULL if there is none. */
bool mirror_deleted_list_keys(const Rows *rows, const char **keys, GError **error);

/* Applies rows that have no key. Equal rows are counted on both sides, and only the difference is added or removed.
 *
 * For example, the table has A, A and B, and a complete read brings A, B, B and C. Rows are paired by their hash and by
 * their number among their equals. The table's second A has no partner, and goes. The second B and the C are inserted.
 */
#pragma once

#include "worker/load/apply/change.h"

/* Carries out a change whose policy matches rows by count, and adds to its counts. */
bool apply_by_count(const Change *change, GError **error);

/* Gives the table's rows their values in the columns `added`, from the run's rows that equal them in `paired_by`. */
bool apply_fill_columns(const Change *change, const json_t *added, const json_t *paired_by, int64_t *count,
                        GError **error);

/* SQL that is true for the rows of `t` whose watermark is NULL, or not below the lowest of the run's. Gives `otherwise`
 * if the table has no watermark column. Newly allocated. */
char *apply_find_window(const Rows *rows, const char *otherwise);

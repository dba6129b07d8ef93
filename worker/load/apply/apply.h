/* How a run's rows change a table that exists. No unchanged row is rewritten. */
#pragma once

#include "worker/load/staging/rows.h"
#include "worker/load/table/policy.h"

typedef struct {
    int64_t inserted, updated;
    int64_t deleted_by_tombstone; /* by tombstones */
    int64_t deleted_as_missing;   /* removed because the run did not bring them */
    bool may_have_changed_others; /* a foreign key may have changed rows that the run did not bring */
    bool wants_second_read;       /* before it removes rows that may only have moved */
} ApplyCounts;

/* Fails if the table has shrunk by more than the collection allows, or if the policy asks before deleting and there
 * are rows to delete. Only a row of `t` for which the SQL `known` is true can be missing from the source. */
bool apply_to_table(const Policy *policy, const Table *target, Rows *rows, const char *known, ApplyCounts *applied,
                    GError **error);

/* Fails if a run that removes `lost` rows and leaves `left` shrinks the table by more than the collection allows. */
bool apply_check_shrinking(const TableLoad *load, int64_t lost, int64_t left, GError **error);

/* Sets `*count` to how many of the converted rows have the key of a row of `t` that meets `condition`. */
bool apply_count_known(const Table *target, const Rows *rows, const char *condition, int64_t *count, GError **error);

/* SQL that is true for the rows of `t` whose watermark is NULL, or not below the lowest of the run's. Gives `otherwise`
 * if the table has no watermark column. Newly allocated. */
char *apply_find_window(const Rows *rows, const char *otherwise);

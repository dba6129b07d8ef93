/* How a run's rows change a table that exists. No unchanged row is rewritten. */
#pragma once

#include "worker/load/policy.h"
#include "worker/load/rows.h"

typedef struct {
    int64_t inserted, updated;
    int64_t buried;         /* by tombstones */
    int64_t absent;         /* removed because the run did not bring them */
    bool wants_second_read; /* before it removes rows that may only have moved */
} Applied;

/* Fails if the table has shrunk by more than the collection allows. */
bool apply(const Policy *policy, const Target *target, Rows *rows, Applied *applied, GError **error);

/* That check, for a run that removes `lost` rows and leaves `left`. */
bool apply_check_shrinking(const Load *load, int64_t lost, int64_t left, GError **error);

/* Publishing a run's staged rows into the table of one route, within the publishing transaction. */
#pragma once

#include "worker/load/transform/policy.h"

/* What staging holds for every route. */
typedef struct {
    int64_t count, voided;
    const char *faults; /* from staging_take_faults() */
} Staged;

typedef struct {
    json_t *counts;  /* an entry of `tables`, as in publish.h */
    int64_t changed; /* the rows that were inserted, updated or removed */
    bool wants_second_read;
    Deletes deletes;
} TableOutcome;

/* Before the user's SQL and before any table is changed: looks for damage to a described table. Takes a detour to
 * repair it, unless the read is complete. */
bool publish_table_check(Table *target, GError **error);

/* Applies the rows to an open table, and stores its record. `checked` is the same table as publish_table_check() left
 * it. May take a detour. */
bool publish_table(Table *target, const Table *checked, const Staged *staged, TableOutcome *outcome, GError **error);

/* After the user's SQL has run: notes what it has done to the table, so that the next run does not see damage. */
bool publish_table_note_users_sql(const TargetSession *load, GError **error);

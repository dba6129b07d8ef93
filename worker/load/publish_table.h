/* Publishes a run's staged rows into the table of one route, within the publishing transaction, in two phases.
 *
 * *Preparing* turns the staged rows into rows of the table's types, with one row for each key. It changes no row of the
 * user's table. It does fit the table's columns to the rows first, because only PostgreSQL can say whether a column can
 * take a new type. *Applying* changes the table's rows, stores the dead letters, and updates the table's record.
 *
 * Any of these functions may take a detour. It then fails, and Table.detour says what must happen next. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/transform/pipeline.h"

typedef struct {
    TableCounts *counts; /* the caller's to free */
    int64_t changed;     /* the rows that were inserted, updated or removed */
    bool wants_second_read;
    Deletes deletes;
} TableOutcome;

/* Looks for damage to a table from table_describe(), before the user's SQL runs and before any table is changed. It
 * takes a detour to repair the table, unless the read is complete. */
bool publish_table_check(Table *table, GError **error);

/* Prepares the rows for a table from table_open(). `checked` is the same table as publish_table_check() left it. */
PreparedRows *publish_table_prepare(Table *table, const Table *checked, GError **error);

bool publish_table_apply(Table *table, PreparedRows *prepared, TableOutcome *outcome, GError **error);

/* Notes what the user's `after` has done to the table, so that the next run does not take that for damage. `growth` is
 * as for damage_note_changes(). */
bool publish_table_note_users_sql(const TableLoad *load, const int64_t *growth, GError **error);

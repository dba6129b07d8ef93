/* What decides how a table's rows can be changed: its indexes, its constraints, its triggers and its size. */
#pragma once

#include "worker/load/core/target_session.h"

typedef struct {
    bool has_key_index;    /* a unique index on the key, or on a part of it */
    bool enforces_key;     /* that index covers all rows, and an INSERT of a key that the table has fails at once */
    bool has_other_unique; /* a unique or exclusion constraint on other columns */
    bool refers_to_itself;
    bool has_delete_actions; /* a foreign key to it does something when a row is deleted */

    /* A foreign key from the table to itself changes the referring rows, when a row is deleted or is updated. */
    bool updates_itself_on_delete;
    bool updates_itself_on_update;

    bool has_triggers;
    bool avoids_loops; /* a nested loop over it could take quadratic time */

    /* The run's rows are few, and lie in a kept staging table, whose deleted rows make the planner take them for many.
     */
    bool has_few_rows;
    bool needs_loops; /* any join but a nested loop would then read far more of the table than those rows need */

    bool is_mostly_matched; /* the rows to be matched are many, and at least half as many as it has */
} TableTraits;

/* Finds out about a table whose rows are to be matched, by the columns `key`, with `row_count` others. */
bool table_traits_find(const TableLoad *load, const Names *key, int64_t row_count, TableTraits *traits, GError **error);

/* Keeps the planner from the joins that the table's traits speak against, or lets it use them again.
 *
 * A table that was analyzed while it was empty or small looks cheap to scan once for each of the run's rows. But it is
 * the table that those rows are filling. */
bool table_traits_forbid_joins(Db *db, const TableTraits *traits, bool forbids, GError **error);

/* What the files that apply a run's rows share. apply.c chooses between apply_by_key.c and apply_by_count.c. */
#pragma once

#include "worker/load/apply/apply.h"

/* What decides how a table's rows can be changed. */
typedef struct {
    bool has_key_index;    /* a unique index on the key, or on a part of it */
    bool has_other_unique; /* a unique or exclusion constraint on other columns */
    bool refers_to_itself;
    bool has_delete_actions; /* a foreign key to it does something when a row is deleted */

    /* A foreign key from the table to itself changes the referring rows, when a row is deleted or is updated. */
    bool updates_itself_on_delete, updates_itself_on_update;

    bool has_triggers;
    bool avoids_loops; /* a nested loop over it could take quadratic time */
} TableTraits;

typedef struct {
    const TableLoad *load;
    const Policy *policy;
    const Table *target;
    Rows *rows;
    ApplyCounts *applied;
    TableTraits traits;
    bool removes_absent, may_reject;
    bool spares_all; /* a row is known to be rejected further on */

    /* The run's columns, as arrays of names, by what may be done to them. */
    json_t *inserted, *updated;
    json_t *standing; /* those of `inserted` that are not new to this collection */

    /* SQL. */
    char *own;      /* the table's row is within the scope, and not marked */
    char *expected; /* the row is also one that the run must bring, or else it is gone from the source */
    char *remove;   /* the head of a statement that removes rows */
    char *same_key;
} Change;

/* As table_exec(), with the change's own pieces of SQL filled in. */
#define change_run(change, count, error, pattern, ...)                                                                 \
    table_exec((change)->load, (count), (error), (pattern), "rows", (change)->rows->relation, "own", (change)->own,    \
               "expected", (change)->expected, "remove", (change)->remove, "same_key",                                 \
               (change)->same_key __VA_OPT__(, ) __VA_ARGS__)

bool apply_by_key(const Change *change, GError **error);
bool apply_by_count(const Change *change, GError **error);

/* Gives the table's rows their values in the columns `added`, from the run's rows that equal them in `paired_by`. */
bool apply_fill_columns(const Change *change, const json_t *added, const json_t *paired_by, int64_t *count,
                        GError **error);

/* Whether what has been applied so far may have set off a foreign key that changes other rows of the same table. */
bool change_may_have_cascaded(const Change *change);

/* Inserts the rows of the query `select`. Those that the table refuses are rejected, if rows may be. */
bool change_insert(const Change *change, const char *select, GError **error);
/* Likewise updates the table's rows that meet `changes`, a condition on `t` and the run's row `s`. */
bool change_update(const Change *change, const char *assignments, const char *changes, GError **error);

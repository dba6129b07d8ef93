/* One change to one table while it is being made, and the two kinds of statement that write rows.
 *
 * apply.c sets up a Change, and by_key.c or by_count.c carries it out. In all SQL here, `t` is a row of the table, and
 * `s` one of the run's. */
#pragma once

#include "worker/load/apply/joint_write.h"
#include "worker/load/apply/table_traits.h"
#include "worker/load/staging/rows.h"
#include "worker/load/table/policy.h"

typedef struct {
    int64_t inserted;
    int64_t updated;
    int64_t deleted_by_tombstone;
    int64_t deleted_as_missing;   /* removed because the run did not bring them */
    int64_t unmarked;             /* those of `updated` that have lost their mark, or ROWS_UNKNOWN */
    bool has_met_damage;          /* someone else has written a row that was to change, so nothing was applied */
    bool may_have_changed_others; /* a foreign key may have changed rows that the run did not bring */
    bool wants_second_read;       /* before it removes rows that may only have moved */
} ApplyCounts;

/* Adds the numbers of `json`, which is {buried, absent, updated, inserted}. */
void apply_counts_add_json(ApplyCounts *counts, const json_t *json);

typedef struct {
    const TableLoad *load;
    const Policy *policy;
    const Table *table;
    Rows *rows;
    ApplyCounts *applied;
    TableTraits traits;
    bool removes_absent; /* the rows that are `expected`, and that the run has not brought, are removed */
    bool may_reject;     /* a row that the table refuses becomes a dead letter, and does not fail the run */
    bool spares_all;     /* a row is known to be rejected further on, so no row may be removed for its absence */

    /* The run's columns, by what may be done to them. */
    Names *inserted;
    Names *updated;
    Names *standing; /* those of `inserted` that are not new to this collection */

    /* Pieces of SQL, which change_run() fills in under these names. */
    char *own;      /* `t` is within the scope, and neither marked nor an old version */
    char *expected; /* `t` is also a row that the run must bring, or else it is gone from the source */
    char *remove;   /* the head of a statement that deletes, marks or closes rows */
    char *same_key; /* `t` and `s` have the same key, and `t` is no old version */
} Change;

void change_clear(Change *change);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

/* As table_exec(), with the change's own pieces of SQL filled in. */
#define change_run(change, count, error, pattern, ...)                                                                 \
    table_exec((change)->load, (count), (error), (pattern), "rows", (change)->rows->relation, "own", (change)->own,    \
               "expected", (change)->expected, "remove", (change)->remove, "same_key",                                 \
               (change)->same_key __VA_OPT__(, ) __VA_ARGS__)

/* Whether what has been applied so far may have set off a foreign key that changes other rows of the same table. */
bool change_may_have_cascaded(const Change *change);

/* Whether the table is to be written together with others that foreign keys link it to; see joint_write.h. */
bool change_is_joint(const Change *change);

/* Waits for the statement of such tables, if there is one to come. */
bool change_wait_for_joint(const Change *change, GError **error);

/* Returns the number in which the names of the steps for change_run_steps() must end, as new text. */
char *change_number_steps(const Change *change);

/* Runs steps such as joint_write_add() takes, in the joint statement or else in one of their own. Their counts are
 * {buried, absent, updated, inserted}, and are added to the change's. */
bool change_run_steps(const Change *change, const char *steps, GError **error);

/* Runs the statement that is made of `before`, a relation with the rows of the query `select`, and `after`. Adds the
 * number of rows that it writes to `*count`. Those that the table refuses are rejected, if rows may be. */
bool change_write(const Change *change, const char *before, const char *select, const char *after, int64_t *count,
                  GError **error);

/* Inserts the rows of the query `select`, as change_write() does: into Change.inserted, or the SQL list `columns`. */
bool change_insert(const Change *change, const char *select, GError **error);
bool change_insert_columns(const Change *change, const char *columns, const char *select, GError **error);

/* Makes the SQL `assignments` to the table's rows that meet `changes`, which is a condition on `t` and `s`. The run's
 * rows that the table refuses are rejected, if rows may be. */
bool change_update(const Change *change, const char *assignments, const char *changes, GError **error);

/* Changes the rows of several tables in one statement, so that the foreign keys between them see only the outcome.
 *
 * PostgreSQL checks a foreign key that is not deferred, and carries out its actions, when a statement ends. A key's
 * row and the rows that refer to it can therefore come, go and change together, even in a cycle, with no change to the
 * constraint and no lock that would stop a reader.
 *
 * A table's publish has work to do both before and after its rows are written. So it does not return in between. When
 * it has come to the writing, it adds its steps to the statement and *waits*, which publishes the other tables from
 * within. The last one to wait runs the statement:
 *
 *     orders: prepares, adds its steps, waits
 *         lines: prepares, adds its steps, waits
 *             the statement runs
 *         lines: takes its counts, and finishes
 *     orders: takes its counts, and finishes
 *
 * A table with no key adds no steps. It deletes before it waits, and inserts afterwards, which suits a table that only
 * refers to others. */
#pragma once

#include "worker/load/apply/table_traits.h"

typedef struct JointWrite JointWrite;
struct JointWrite {
    Db *db;

    /* Publishes those tables that have not begun yet. If it is NULL, each table writes by statements of its own. */
    bool (*gather)(void *context, GError **error);
    void *context;

    bool frees_values;    /* unique values may pass from one row to another; see by_key.h */
    json_t *own_rewrites; /* borrowed. {quoted table: how many rows its publish has updated or deleted} */

    /* The statement. */
    GString *steps;
    int table_count;    /* of those that have added steps */
    TableTraits traits; /* only what any of them says about joins */
    json_t *counts;     /* what it has returned for each of them. NULL until it has run */
    bool has_failed;
};

void joint_write_clear(JointWrite *joint);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JointWrite, joint_write_clear)

/* Whether a table is to wait for the statement. `joint` may be NULL. */
bool joint_write_is_pending(const JointWrite *joint);

/* Adds one table's steps, which are the items of a WITH. Their names end in the present `table_count`, as _7, and
 * counts_7 has one JSON value, which will be that element of JointWrite.counts. */
void joint_write_add(JointWrite *joint, const char *steps, const TableTraits *traits);

/* Returns once the statement has run. */
bool joint_write_wait(JointWrite *joint, GError **error);

/* Adds to a table's count in `own_rewrites`. `joint` may be NULL. */
void joint_write_note_rewrites(JointWrite *joint, const char *table, int64_t count);

/* What a publish is to do, given the collection's settings, how its run went, and who else writes the table.
 * worker/load/transform/choose_policy.h makes the choice. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/table/table.h"

typedef struct {
    enum {
        MATCH_BY_KEY,
        MATCH_BY_COUNT, /* equal rows are counted on both sides, and only the surplus is added */
        MATCH_NONE,     /* every row is added */
    } matching;
    bool is_all_new; /* no row of this run can have come before */
    bool remembers;  /* the source's rows; see seen.h */
    bool updates;
    bool patches;          /* a field that is absent keeps its value */
    bool has_new_settings; /* they have changed since the last run in a way that needs --reload */

    bool follows_deletes;      /* the source is a table, and every run removes the rows that it has lost */
    bool may_become_mirror;    /* it would, but for rows that the user's table had first */
    bool removes_absent;       /* the read is complete, and the rows that it did not bring are to be removed */
    bool asks_before_deleting; /* a run that would remove such a row fails instead; see STANDING_UNPROVEN */
    bool marks;                /* a row that is removed stays, with the time in TABLE_DELETED_AT */
    Deletes deletes;
    char *notice; /* a sentence for the user about this choice, or NULL */

    /* Set while a publish prepares: the table does not exist, and is made by renaming the one that holds the rows. */
    bool renames_rows;

    /* Set by mirror_find_deleted(), for a read that is not complete: SQL that is true for the rows of `t` that are
     * gone from the source unless the run brings them, and about how many they are. NULL if no row is in doubt. */
    char *suspects;
    int64_t suspect_count;
} Policy;

void policy_clear(Policy *policy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Policy, policy_clear)

/* Whether the route has a `mode` by which rows with one key are versions of one row. */
bool policy_merges_versions(const TableLoad *load);

/* Whether two rows of the read that have one key are a mistake, and not two versions of a row. */
bool policy_wants_unique_keys(const TableLoad *load);

/* Fails, because a table with no key has another writer, whose rows cannot be told from this collection's. */
bool policy_refuse_sharing(const Table *target, GError **error);

/* What a publish is to do, given the collection's settings, how its run went, and who else writes the table. */
#pragma once

#include "worker/load/table/table.h"

/* How a table follows the source's deletes, from the least to the most. Users see it in tidemark.status.deletes. */
typedef enum { DELETES_NEVER, DELETES_TOMBSTONES, DELETES_COMPLETE_READS, DELETES_EVERY_RUN } Deletes;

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
    bool marks;                /* a row that is removed stays, with the time in TARGET_MARK */
    Deletes deletes;

    /* Set by mirror_find_deleted(), for a read that is not complete: SQL that is true for the rows of `t` that are
     * gone from the source unless the run brings them, and about how many they are. NULL if no row is in doubt. */
    char *suspects;
    int64_t suspect_count;
} Policy;

bool policy_choose(const Table *target, Policy *policy, GError **error);
void policy_clear(Policy *policy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Policy, policy_clear)

/* Whether the route follows deletes on every run, if its source turns out to be a table. Needs no plan. */
bool policy_would_follow_deletes(const Table *target);

/* The table's standing as this run finds it, which is never STANDING_UNKNOWN. */
Standing policy_find_standing(const Table *target);

/* Whether the route has a `mode` by which rows with one key are versions of one row. */
bool policy_merges_versions(const TargetSession *load);

/* Whether two rows of the read that have one key are a mistake, and not two versions of a row. */
bool policy_wants_unique_keys(const TargetSession *load);

/* Fails, because a table with no key has another writer, whose rows cannot be told from this collection's. */
bool policy_refuse_sharing(const Table *target, GError **error);

/* For a route that removes absent rows after a complete read, or does not. */
Deletes policy_find_deletes(const TargetSession *load, bool removes_absent);
const char *deletes_name(Deletes deletes);

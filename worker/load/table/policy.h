/* A policy is what one publish is to do to one table: how it matches rows, and which rows it updates and removes.
 *
 * worker/load/transform/choose_policy.h chooses it from the collection's settings, from how the run's read went, and
 * from who else writes the table. The code that changes the table then follows the policy. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/table/table.h"

/* How the run's rows are told from those that the table has already. */
typedef enum {
    MATCH_BY_KEY,
    MATCH_BY_COUNT, /* equal rows are counted on both sides, and only the surplus is added */
    MATCH_NONE,     /* every row is added */
} Matching;

typedef struct {
    /* How rows are added and updated. */
    Matching matching;
    bool is_all_new; /* the rows have no key, and none of them can have come in an earlier run */
    bool remembers;  /* the source's rows are noted, to know them again; see worker/load/transform/seen_rows.h */
    bool updates;    /* a row replaces the table's row with its key. False for `mode: create_only` */
    bool patches;    /* a field that a row lacks keeps its value in the table */

    /* The run's messages are weighed against those of earlier runs, and noted for later ones; see
     * worker/load/transform/partition_order.h. */
    bool remembers_messages;

    /* The collection's settings have changed since the last run, in a way that needs --reload. */
    bool has_new_settings;

    /* How rows are removed. */
    bool follows_deletes;      /* the source is a table, and every run removes the rows that it has lost */
    bool may_become_mirror;    /* the table would follow deletes, but for rows that it had before the collection came */
    bool removes_absent;       /* the read is complete, and the rows that it did not bring are to be removed */
    bool asks_before_deleting; /* a run that would remove a missing row fails instead; see STANDING_UNPROVEN */
    bool marks;                /* a row that is removed stays in the table, with the time in TABLE_DELETED_AT */
    bool keeps_history; /* no row is changed or deleted. Its version is closed; see worker/load/apply/by_version.h */

    /* What the user is told. */
    Deletes deletes;
    char *notice; /* a sentence about this choice, or NULL */

    /* Set while a publish prepares: the table does not exist, and is made by renaming the one that holds the rows. */
    bool renames_rows;

    /* Set by mirror_find_deleted(), for a read that is not complete: SQL that is true for the rows of `t` that are gone
     * from the source unless the run brings them, and about how many they are. NULL if no row is in doubt. */
    char *suspects;
    int64_t suspect_count;
} Policy;

/* Frees what a policy owns. */
void policy_clear(Policy *policy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Policy, policy_clear)

/* Whether the route has a `mode` by which rows with one key are versions of one row. */
bool policy_merges_versions(const TableLoad *load);

/* Whether two rows of the read that have one key are a mistake, and not two versions of a row. */
bool policy_wants_unique_keys(const TableLoad *load);

/* Whether the route is a write-back that is to remove each row which the source's log shows to be deleted. A two-way
 * sync is not, since only a complete read tells a row that was removed here from one that has yet to be loaded. */
bool policy_sends_logged_deletes(const TableLoad *load);

/* Sets a config error and returns false. The error says that the table has no key and another writer, whose rows cannot
 * be told from this collection's. Table.other_writer must be set. */
bool policy_refuse_sharing(const Table *table, GError **error);

/* The user's foreign keys that a run of a table set may meet in the target.
 *
 * A table is told by its oid here, and a partition counts as the table that it is a part of. Every function takes the
 * set's session. */
#pragma once

#include "worker/load/core/target_session.h"

/* Sets `*exist` if the database has any foreign key from one table to another. */
bool foreign_keys_exist(const TargetSession *session, bool *exist, GError **error);

typedef struct {
    int64_t id;
    int64_t child; /* the table that refers */
    int64_t parent;
    bool acts;   /* it changes the child's rows, when the parent's are deleted or updated */
    bool is_own; /* the child is a copy that the set keeps, whether or not this run changes it */
} ForeignKey;

typedef struct {
    json_t *tables;  /* the oid of each table that was asked about, or 0 if it does not exist */
    GPtrArray *keys; /* of ForeignKey */
} ForeignKeys;

DECLARE_CODEC(ForeignKeys, foreign_keys, FOREIGN_KEYS_CODEC)

/* Finds the keys that refer to one of `tables`, which are quoted, or to a table that their actions can change. */
ForeignKeys *foreign_keys_find(const TargetSession *session, const Names *tables, GError **error);

/* Returns a new {name: count} for the tables whose oids are in `tables`. Each count grows with every row that this
 * transaction updates or deletes, and is less the table's count in `own_rewrites`; see JointWrite. So two results
 * differ if a key's action has changed a table in between. A count is null if the server does not keep it. */
json_t *foreign_keys_count_actions(const TargetSession *session, const json_t *tables, const json_t *own_rewrites,
                                   GError **error);

/* Drops the keys whose ids are in `keys`, and returns the statements that make them again, as a new list. Readers of
 * their tables then wait until the transaction ends. Fails if the role does not own the tables that refer. */
Names *foreign_keys_lift(const TargetSession *session, const json_t *keys, GError **error);

/* Runs what foreign_keys_lift() has returned. Fails if the rows do not meet one of the keys. */
bool foreign_keys_restore(const TargetSession *session, const Names *statements, GError **error);

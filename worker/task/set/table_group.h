/* Divides the staged tables of a set into the groups that the target's foreign keys tie together. */
#pragma once

#include "worker/task/set/staged_table.h"

typedef struct {
    GArray *indexes; /* of size_t, for staged_table_open(). Parents come first, but for those in a cycle */

    /* Both are empty for the group of the tables that nothing ties to another of the set. */
    json_t *keys;    /* the ids of the keys from the set's tables that the group's changes may meet */
    json_t *exposed; /* the oids of those tables of the set that a key's action could change. Some may not be staged */
} TableGroup;

/* Returns a new list of TableGroup, in which each table is once. It takes one statement if the target has no foreign
 * key. */
GPtrArray *table_groups_find(const StagedTables *tables, GError **error);

static inline bool table_group_is_linked(const TableGroup *group)
{
    return json_array_size(group->keys) > 0;
}

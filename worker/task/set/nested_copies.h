/* Refuses a target in which one copy of a set is a partition or an inheritance child of another.
 *
 * The rows of the inner table would count as the outer one's too, so each copy would double or delete the other's. A
 * target that was made from a dump comes to that if the source uses inheritance, or once the source detaches a
 * partition, which is then a table of the set. */
#pragma once

#include "worker/task/set/staged_table.h"

/* Fails with ERROR_CONFIG if a staged table lies within another table of the set. */
bool nested_copies_refuse(const StagedTables *tables, GError **error);

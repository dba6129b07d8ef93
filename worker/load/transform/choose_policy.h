/* Chooses the Policy for one table.
 *
 * These functions are pure. They look only at the structs that they are given, and never at a database. */
#pragma once

#include "worker/load/table/policy.h"

/* Fails if the route's settings cannot work with this source or this table. */
bool policy_choose(const Table *target, Policy *policy, GError **error);

/* Whether the route follows deletes on every run, if its source turns out to be a table. Needs no plan. */
bool policy_would_follow_deletes(const Table *target);

/* The table's standing as this run finds it, which is never STANDING_UNKNOWN. */
Standing policy_find_standing(const Table *target);

/* For a route that removes absent rows after a complete read, or does not. */
Deletes policy_find_deletes(const TableLoad *load, bool removes_absent);

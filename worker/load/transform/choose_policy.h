/* Chooses the Policy for one table: how the run's rows are matched with the table's, and which rows are removed.
 *
 * The choice rests on four things: the route's settings, the kind of source, how much of it this run has read, and who
 * has written the table before. It is the second step of pipeline.h. docs/targets.md gives the same rules for users.
 *
 * A row that the table has, and that the run has not brought, is *absent*. The first line that fits says what becomes
 * of it:
 *
 *   The route or its source                             An absent row
 *   `missing: keep`                                     stays
 *   `missing: delete` or `mark`, or `mode: replace`     goes: on every run from a table, else after a complete read
 *   another `mode`, a `scope`, or another writer        stays
 *   a source table, and a copy with nobody else's rows  goes on every run. The copy is a *mirror*
 *   a source that is read whole on every run            goes, if the collection has made the table
 *   a compacted topic, and nobody else's rows           goes after a complete read
 *   any other source                                    stays, since it may only have aged out of view
 *
 * `mode: history` does not count as a `mode` here. A row goes from it as from a table with none, by being closed.
 * The scope that `schema_column` gives a tenant does not count as a `scope` here: each tenant's rows are a mirror.
 *
 * Rows are matched by key, unless there is none or the mode is `append`. Equal rows are then counted on both sides, so
 * that a row which is read twice is stored once. The counting is spared where no row can have come before.
 *
 * These functions are pure. They look only at the structs that they are given, and never at a database. */
#pragma once

#include "worker/load/table/policy.h"

/* Fills in `*policy`, which the caller must clear with policy_clear(). The run must have a plan and an outcome. Fails
 * with a config error if a setting needs a key and there is none, or if the route could delete or miscount the rows of
 * another collection, or if a table of a set would share its rows with one. */
bool policy_choose(const Table *table, Policy *policy, GError **error);

/* Whether the route follows deletes on every run, if its source turns out to be a table. Needs no plan. */
bool policy_would_follow_deletes(const Table *table);

/* Whether the table's rows may be deleted without a setting that says so, as this run finds the table. Never returns
 * STANDING_UNKNOWN. */
Standing policy_find_standing(const Table *table);

/* What `tidemark status` is to show under DELETES, for a route that does not follow a source table's deletes.
 * `wants_removal` says whether a complete read would remove the absent rows. */
Deletes policy_describe_deletes(const TableLoad *load, bool wants_removal);

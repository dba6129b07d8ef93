/* Tells new rows from old where there is no key, and a transform hides the source's rows from the table.
 *
 * With no key, a publish counts equal rows in the run and in the table, and adds only the surplus. That goes wrong if a
 * transform makes two different rows look alike. Say that a projection keeps only `item`:
 *
 *   run 1 reads   {at: 10:00, item: tea}     and the table gets   (tea)
 *   run 2 reads   {at: 10:05, item: tea}     which gives (tea) again, so counting in the table would lose it
 *
 * Such rows are therefore counted as the source has them. tidemark_load.seen keeps the hash of each of the source's
 * rows, with its number of copies. If run 2 also reads the row of 10:00 again, that one is known by its hash and
 * dropped, and the row of 10:05 is added.
 *
 * This is the third step of pipeline.h, and comes before any transform. */
#pragma once

#include "worker/load/table/policy.h"

/* Drops the copies that overlapping batches have brought. With Policy.remembers, also drops the rows that earlier runs
 * have brought, and notes the rest for later runs. It works on a copy of staging, at which it points `rows`. Does
 * nothing for a route that matches by key, or whose columns are the source's. Fails only if the database does. */
bool seen_rows_drop(Rows *rows, const Policy *policy, GError **error);

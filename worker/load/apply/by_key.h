/* Applies rows by their key: removes, updates and inserts.
 *
 * Most tables take those as three statements. But the source may have got from one valid state to another by steps
 * that the run does not see, and a table with constraints among its own rows may refuse every order of the three:
 *
 *   - A row refers to a new row, or no longer refers to a deleted one. PostgreSQL checks foreign keys at the end of a
 *     statement, so all changes are made in one.
 *   - A unique value has passed from one row to another. PostgreSQL checks that for each row as it is written, so the
 *     changed rows are first taken out of the table, and then put back with their new values. Where that would set off
 *     another table's ON DELETE, they are given placeholder values in between instead.
 *
 * Looking for a row in the table costs about as much as inserting it. So rows that the source's log shows to be new are
 * inserted straight away, where the table's index would refuse a known key. They are looked for only if it does. */
#pragma once

#include "worker/load/apply/change.h"

/* Carries out a change whose policy matches rows by key, and adds to its counts. */
bool apply_by_key(const Change *change, GError **error);

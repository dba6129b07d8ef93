/* Turns the change events that are neither a whole row nor a tombstone into ones that are.
 *
 * A database's log has two such events. One is a truncate, which names no key. The other is an update that leaves out a
 * large value because that has not changed. Records mark them with ROW_TRUNCATE and ROW_UNCHANGED:
 *
 *   the table has         the run has, from oldest to newest            which becomes
 *   {id: 1}, {id: 2}      {id: 3}, truncate, {id: 2}                    tombstones for 1 and 2, and then {id: 2}
 *   {id: 1, bio: a}       {id: 1, bio unchanged}                        {id: 1, bio: a}
 *   {id: 1, bio: a}       {id: 1, bio: b}, {id: 1, bio unchanged}       {id: 1, bio: b}
 *   {id: 1, bio: a}       1 moves to 2, {id: 2, bio unchanged}          tombstone 1, {id: 2, bio: a}
 *   nothing               {id: 1, bio unchanged}                        an error
 *
 * A row that moves to another key has two records, a tombstone and a row, whose ROW_UNCHANGED have the same `move`.
 *
 * The table's value is the right one only if it has followed every event. So if the accumulator says `may_lack_events`,
 * or the route filters its rows, the second line above is an error too.
 *
 * A field among the mark's `nulls` stays NULL. But if it had a large value of a kind that the source turns into a null
 * when it has not changed, the right value cannot be known, and that is an error.
 *
 * This happens before a route's match and transforms, so that they and the dead letters see only whole rows. */
#pragma once

#include "worker/load/table/table.h"

/* Removes the marks from Rows.columns. If any record has one, stores the resolved records in a scratch table, and
 * points `rows` at it. The rows must be JSON records with a key, staged whole.
 *
 * Fails with ERROR_DATA if an unchanged value is not known for sure, and with a config error if a truncate might
 * remove rows that are not the collection's. */
bool change_events_resolve(Rows *rows, const Table *table, GError **error);

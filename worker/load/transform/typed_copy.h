/* Runs the query that a route's steps have built, and stores its rows in a scratch table with the types that are
 * wanted. A row that fails a step or a cast is rejected, with a reason that names the column.
 *
 * PostgreSQL reports only the first bad row, and not which it is. So the copy goes through bisect.h, which narrows a
 * failure down to one row. That row's values are then tried one by one, to find the column.
 *
 * A bad row is not always rejected at once. Say that a run brings two versions of one key:
 *
 *   {id: 7, total: "n/a"}   and then   {id: 7, total: 12}       the bad version is superseded, and is no dead letter
 *   {id: 7, total: 12}      and then   {id: 7, total: "n/a"}    it is a dead letter, and the older one must not land
 *
 * Which version is the newest is decided only after the copy. So a bad row whose key can be cast stays in the copy as a
 * *placeholder*, which has only its key, its tags, and its reason in ROWS_REASON. The caller drops the older versions,
 * and then rejects the placeholders that are left, with dead_letters_take_placeholders(). */
#pragma once

#include "worker/load/staging/rows.h"

typedef enum {
    COPY_UNLOGGED, /* the copy is dropped before the transaction ends */
    COPY_LOGGED,   /* it may be renamed, and become the user's table */
} CopyPersistence;

/* Makes the copy, and points `rows` at it. `wanted` has a Column of the same name for each of the rows', with its type.
 * It may be Rows.columns, which this function replaces. Sets `*has_placeholders`, which can be true only if Rows.key is
 * set. Fails with ERROR_DATA if more rows are rejected than `max_rejected` allows. */
bool typed_copy_make(Rows *rows, const GPtrArray *wanted, CopyPersistence persistence, bool *has_placeholders,
                     GError **error);

/* Planning a read through ODBC: its columns, which rows are new, and its batches.
 *
 * A batch's spec is a condition, as from clause_to_json(), and every row of the source meets exactly one of them. The
 * context has:
 *
 *   columns       [{name, type, sql}]
 *   key           the names of the source's own key, if it has one
 *   watermarks    for each watermark field, its name, or null if it must not move
 *   filter        the condition of the rows that are read; absent if that is all
 *   paging        see pages.h
 *   is_snapshot   there is one batch, which is read in one transaction
 *   is_split      each batch is small enough for one statement
 *   unread        see digest.h */
#pragma once

#include "worker/interface/connector.h"

/* As Strategy.batches. */
bool odbc_plan(ConnectorContext *source, Plan *plan, GError **error);

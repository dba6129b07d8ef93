/* Plans a read through ODBC: its columns and key, which rows are new, and its batches.
 *
 * ODBC has no way for two sessions to share a snapshot. So a relation that has snapshots is read as a single batch, in
 * one transaction. Any other is cut into batches by ranges of a column, and a row that changes meanwhile may arrive in
 * either version. context.h says what the batches are told. */
#pragma once

#include "worker/interface/connector.h"

/* The `batches` hook: fills in `plan`. Fails with a config error if the table or the query cannot be read, or the
 * settings do not fit it, and otherwise only if the database does. */
bool odbc_plan(ConnectorContext *source, Plan *plan, GError **error);

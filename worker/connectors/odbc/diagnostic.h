/* Turns the failure of an ODBC call into an error with a class, from which the runner decides what to do next.
 *
 * A driver reports a failure as a SQLSTATE, an error number of the database's own, and a message. The SQLSTATE decides
 * where it can. But drivers give the general state HY000 for much that is one row's fault or that will pass, and
 * SQLite's driver gives it for everything, so the number decides then. The message never does: it may be in any
 * language, and it quotes the user's names and values. */
#pragma once

#include <sqltypes.h>

#include "common/base/error.h"
#include "worker/connectors/odbc/dialect.h"

/* Returns the class of a failure: ERROR_AUTH, ERROR_DATA, ERROR_TRANSIENT or, for all that is not known to be one of
 * those, ERROR_PERMANENT. `dialect` says whose number `native_number` is. */
ErrorClass odbc_diagnostic_classify(Dialect dialect, const char *sqlstate, int native_number);

/* Returns true if `outcome`, the result of an ODBC call on `handle`, is a success or SQL_NO_DATA. Otherwise fails with
 * the driver's message. `handle_type` is SQL_HANDLE_DBC or SQL_HANDLE_STMT. */
bool odbc_diagnostic_check(SQLRETURN outcome, SQLSMALLINT handle_type, SQLHANDLE handle, Dialect dialect,
                           GError **error);

/* Turns what libpq reports into errors: gives each its class, and keeps rows out of its message.
 *
 * Only db.c and db_transport.c use this. */
#pragma once

#include <libpq-fe.h>

#include "common/base/error.h"

/* Sets an error from the connection's own last message, for a failure that has no SQLSTATE. */
void db_error_from_connection(const PGconn *connection, GError **error);

/* Sets an error from a failed result that has a SQLSTATE. The message may quote a key or the one value that is at
 * fault, and then the error has a summary without it. The message never quotes a whole row. */
void db_error_from_result(const PGresult *result, GError **error);

/* Returns the message that db_error_from_result() would give for an error that PL/pgSQL has caught, newly allocated.
 * `detail` and `hint` may be NULL. */
char *db_error_describe_caught(const char *sqlstate, const char *primary, const char *detail, const char *hint);

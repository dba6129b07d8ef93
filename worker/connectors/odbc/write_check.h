/* Finds the values that a database would change, with no complaint, when they are written to it.
 *
 * Even in strict mode, a database rounds 1.005 for a DECIMAL(5, 2) and drops the time of day for a DATE. Tidemark
 * promises that values arrive exactly, so write.c has each one checked first, and refuses its row. */
#pragma once

#include "common/base/error.h"
#include "worker/connectors/odbc/column.h"

/* Fails with ERROR_DATA if `column` would round or cut the text `value`. `field` is its name for the message. */
bool write_check_value(const OdbcColumn *column, const char *field, const char *value, GError **error);

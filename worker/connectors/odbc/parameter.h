/* The values of a statement's question marks.
 *
 * A parameter is JSON, because those of a filter are stored with the plan. It has one of four forms:
 *
 *   "text"                   sent as text, which the database converts as it needs to
 *   null                     NULL
 *   ["00ff"]                 bytes, in hex
 *   {"time": "2024-01-31"}   sent as a date or a timestamp */
#pragma once

#include <sqltypes.h>

#include "common/base/json.h"

/* Returns a new parameter for the bytes that `hex` spells. */
json_t *odbc_parameter_from_hex(const char *hex);

/* Returns a new parameter for `text`. If it is meant for a column of dates or timestamps, as `is_for_time` says, and is
 * an ISO 8601 date or such a time with no offset, it is sent as that type. No setting of the session can then change
 * its meaning. */
json_t *odbc_parameter_from_text(const char *text, bool is_for_time);

/* Binds `parameter` to the question mark `number` of `statement`, counting from 1, and returns ODBC's result. The
 * driver reads the value only when the statement runs, so it is copied into blocks that are added to `memory`. */
SQLRETURN odbc_parameter_bind(SQLHSTMT statement, SQLUSMALLINT number, const json_t *parameter, GPtrArray *memory);

/* A connection through unixODBC, with its errors in classes. */
#pragma once

#include "common/base/json.h"
#include "worker/connectors/odbc/dialect.h"

typedef struct Odbc Odbc;

/* A cluster's worker refuses a `url` that names a library, or a file outside its premises. */
Odbc *odbc_open(const char *url, GError **error);
void odbc_free(Odbc *odbc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Odbc, odbc_free)

/* {KEY: value} of a connection string, with the keys in capitals. */
json_t *odbc_parse_url(const char *url);
/* What the database calls itself. */
const char *odbc_product(const Odbc *odbc);
Dialect odbc_dialect(const Odbc *odbc);
/* Newly allocated. */
char *odbc_quote_name(const Odbc *odbc, const char *name);

/* Begins a result, in place of the last. `values`, which may be NULL, are those of the question marks: each a string,
 * null, bytes as [hex], or from odbc_time_parameter(). A value that the database will not take is a data error. */
bool odbc_run(Odbc *odbc, const char *sql, const json_t *values, GError **error);
/* A parameter that is sent as a date or a timestamp, so that no setting of the session can change its meaning. NULL
 * unless `text` is an ISO 8601 date, or such a time with no offset. */
json_t *odbc_time_parameter(const char *text);

/* Begins one of ODBC's catalog results, about a table. `schema` may be NULL. */
typedef enum { LISTING_TABLES, LISTING_PRIMARY_KEY, LISTING_UNIQUE_INDEXES } CatalogListing;
bool odbc_list(Odbc *odbc, CatalogListing listing, const char *schema, const char *table, GError **error);

/* A transaction that is not committed is rolled back. */
void odbc_begin(Odbc *odbc);
bool odbc_commit(Odbc *odbc, GError **error);

/* Has every statement between the two see one moment, in MySQL and SQLite. The second fails if that did not hold.
 * MySQL ends a session that is silent for `patience_ms`, so that a frozen reader does not block DDL for ever. */
bool odbc_begin_snapshot(Odbc *odbc, int64_t patience_ms, GError **error);
bool odbc_end_snapshot(Odbc *odbc, GError **error);

/* [{name, type, is_varchar, is_time, is_required, scale, length}] of the result. `type` is the PostgreSQL type that
 * holds the column's values, `scale` the digits that it keeps after a point, or -1, and `length` the characters that
 * it holds, or 0. */
json_t *odbc_describe(Odbc *odbc, GError **error);
/* Moves to the next row, or sets `*has_row` to false. */
bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error);
/* A column of that row, from 0 and in rising order, however long: as text, or its bytes. `*is_null` says if it is NULL.
 */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error);
/* The rest of the result, as an array of rows, each an array of strings. What is NULL, or not UTF-8, is JSON null. */
json_t *odbc_collect(Odbc *odbc, GError **error);
/* Runs a statement and collects its result. */
json_t *odbc_query(Odbc *odbc, const char *sql, const json_t *values, GError **error);

/* A cell of a collected row; NULL if it is null or absent. */
static inline const char *odbc_cell(const json_t *row, size_t column)
{
    return json_string_value(json_array_get(row, column));
}

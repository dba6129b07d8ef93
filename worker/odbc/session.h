/* A connection through unixODBC, with its errors in classes. */
#pragma once

#include "common/json.h"

typedef struct Odbc Odbc;

/* A cluster's worker refuses a `url` that names a library, or a file outside its premises. */
Odbc *odbc_open(const char *url, GError **error);
void odbc_free(Odbc *odbc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Odbc, odbc_free)

/* {KEY: value} of a connection string, with the keys in capitals. */
json_t *odbc_parse_url(const char *url);
/* What the database calls itself. */
const char *odbc_product(const Odbc *odbc);
/* Newly allocated. */
char *odbc_quote_name(const Odbc *odbc, const char *name);

/* The same for `name` or `schema.name`. Appends its primary key's columns to `key`, which may be NULL. */
char *odbc_find_table(Odbc *odbc, const char *given, json_t *key, GError **error);

/* Begins a result, in place of the last. `texts`, which may be NULL, are the values of the question marks: each a
 * string, null, or bytes as [hex]. A value that the database will not take is a data error. */
bool odbc_run(Odbc *odbc, const char *sql, const json_t *texts, GError **error);

/* A transaction that is not committed is rolled back. */
void odbc_begin(Odbc *odbc);
bool odbc_commit(Odbc *odbc, GError **error);

/* [{name, type, is_varchar, scale}] of the result, with the PostgreSQL type that holds each column's values, and the
 * digits that it keeps after a point, or -1. */
json_t *odbc_describe(Odbc *odbc, GError **error);
/* Moves to the next row, or sets `*has_row` to false. */
bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error);
/* A column of that row, from 0 and in rising order, however long: as text, or its bytes. `*is_null` says if it is NULL.
 */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error);
/* The rest of the result, as an array of each row's one `column`, with JSON null for NULL. */
json_t *odbc_collect(Odbc *odbc, size_t column, GError **error);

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

/* Each begins a result, in place of the last. `texts`, which may be NULL, are the values of the question marks. */
bool odbc_run(Odbc *odbc, const char *sql, const json_t *texts, GError **error);
bool odbc_list_primary_key(Odbc *odbc, const char *schema, const char *table, GError **error);

/* [{name, type}] of the result, with the PostgreSQL type that holds each column's values. */
json_t *odbc_describe(Odbc *odbc, GError **error);
/* Moves to the next row, or sets `*has_row` to false. */
bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error);
/* A column of that row, from 0 and in rising order, however long: as text, or its bytes. `*is_null` says if it is NULL.
 */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error);
/* The rest of the result, as an array of each row's one `column`, with JSON null for NULL. */
json_t *odbc_collect(Odbc *odbc, size_t column, GError **error);

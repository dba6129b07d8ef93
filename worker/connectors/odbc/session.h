/* A connection to a database through unixODBC. The rest of the connector reaches the driver through this.
 *
 * A session has one current result, which each new statement replaces. A function that fails gives the driver's
 * message, with the class that diagnostic.h chooses for it. */
#pragma once

#include "common/base/json.h"
#include "worker/connectors/odbc/dialect.h"

typedef struct Odbc Odbc;

/* Connects, and returns a session that the caller frees. Fails with a config error if this worker does not allow what
 * the connection string `url` names; see url.h. */
Odbc *odbc_open(const char *url, GError **error);

/* Rolls back any open transaction, and disconnects. */
void odbc_free(Odbc *odbc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Odbc, odbc_free)

/* Returns what the database calls itself, such as "MariaDB". */
const char *odbc_product(const Odbc *odbc);
Dialect odbc_dialect(const Odbc *odbc);

/* Returns the name by which the database knows the session's user, newly allocated. It may be empty. */
char *odbc_user_name(const Odbc *odbc);

/* Returns `name` quoted as this database quotes identifiers, newly allocated. */
char *odbc_quote_name(const Odbc *odbc, const char *name);

/* Runs a statement, whose result becomes the current one. `parameters` is NULL, or an array with a value for each
 * question mark; see parameter.h. A value that the database will not take fails with ERROR_DATA. */
bool odbc_run(Odbc *odbc, const char *sql, const json_t *parameters, GError **error);

/* ODBC's catalog functions. Its manual lists the columns of each one's result. */
typedef enum {
    LISTING_TABLES,         /* SQLTables() */
    LISTING_COLUMNS,        /* SQLColumns() */
    LISTING_PRIMARY_KEY,    /* SQLPrimaryKeys() */
    LISTING_UNIQUE_INDEXES, /* SQLStatistics() */
} CatalogListing;

/* Calls a catalog function about one table, whose result becomes the current one. `schema` may be NULL. */
bool odbc_list(Odbc *odbc, CatalogListing listing, const char *schema, const char *table, GError **error);

/* Calls the catalog function of LISTING_TABLES or LISTING_COLUMNS about every table of every schema. */
bool odbc_list_all(Odbc *odbc, CatalogListing listing, GError **error);

/* Begins a transaction for writing. It is rolled back unless odbc_commit() succeeds. */
void odbc_begin(Odbc *odbc);
bool odbc_commit(Odbc *odbc, GError **error);

/* Returns a new array with an OdbcColumn for each column of the current result. */
GPtrArray *odbc_describe(Odbc *odbc, GError **error);

/* Moves to the next row of the current result, and sets `*has_row` to whether there was one. */
bool odbc_fetch(Odbc *odbc, bool *has_row, GError **error);

/* Puts one value of the fetched row into `value`, as text or `as_bytes`, and sets `*is_null`. Columns count from 0, and
 * must be got in rising order. A value of over 256 MiB fails with ERROR_DATA. */
bool odbc_get(Odbc *odbc, size_t column, bool as_bytes, GString *value, bool *is_null, GError **error);

/* Returns the rest of the current result, which should be small, as a new array of rows. Each row is an array of cells,
 * and each cell a string, or JSON null for a value that is NULL or not UTF-8. */
json_t *odbc_collect(Odbc *odbc, GError **error);

/* Fetches one row as odbc_collect() would give it, into a new array `*cells`. That is NULL if no row is left. */
bool odbc_fetch_cells(Odbc *odbc, json_t **cells, GError **error);

/* Runs a statement, and returns its result as odbc_collect() does. */
json_t *odbc_query(Odbc *odbc, const char *sql, const json_t *parameters, GError **error);

/* Runs a statement, and sets `*value` to a newly allocated copy of its first row's first cell. That is NULL if the cell
 * is null or there is no row. */
bool odbc_query_value(Odbc *odbc, const char *sql, const json_t *parameters, char **value, GError **error);

/* Returns one of the `cells` of a collected row. NULL if it is null or absent, or if `cells` is NULL. */
const char *odbc_cell(const json_t *cells, size_t column);

/* Whether one of the `cells` of a collected row is 1, which is how MySQL and SQLite spell true. */
bool odbc_cell_is_true(const json_t *cells, size_t column);

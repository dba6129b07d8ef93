/* Asks a database about a table, a view or a query: its columns, its keys, and what kind of thing it is.
 *
 * This is the first step of planning a read and of writing. Columns and the primary key come through ODBC's own calls.
 * The rest is found in each database's own way, by one of the other files whose names begin with catalog_.
 *
 * Each function returns a relation that the caller frees, and fails with the driver's error if it cannot be read.
 * `given` is `name` or `schema.name`, as the setting `table` has it. Anything else is a config error. */
#pragma once

#include "worker/connectors/odbc/relation.h"

/* Describes a table or a view that is to be read. */
OdbcRelation *catalog_describe_table(Odbc *odbc, const char *given, GError **error);

/* Describes a user's query, of which only the columns can be known. */
OdbcRelation *catalog_describe_query(Odbc *odbc, const char *query, GError **error);

/* Describes a table that is to be written. It finds only `columns` and `primary_key`, which is all that a write
 * needs. */
OdbcRelation *catalog_describe_target(Odbc *odbc, const char *given, GError **error);

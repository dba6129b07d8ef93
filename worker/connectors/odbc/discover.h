/* Lists the tables of an ODBC database, for the setting `tables` and for `init`.
 *
 * Views and the database's own tables are left out. So are PostgreSQL's partitions, whose rows come with their parent,
 * and SQLite's virtual tables with the tables that hold their data. */
#pragma once

#include "worker/connectors/odbc/session.h"

/* A schema of MySQL's is a database, and a server may have very many that have nothing to do with this connection. */
typedef enum {
    DISCOVER_OWN_DATABASE, /* the one that the connection string names, or all if it names none */
    DISCOVER_ALL_DATABASES,
} DiscoverScope;

/* Returns the tables as InspectOps.discover does. */
json_t *odbc_discover_tables(Odbc *odbc, DiscoverScope scope, GError **error);

/* Returns newly allocated SQL for a condition on `table_schema`, in a view of MySQL's information_schema, that keeps
 * the user's tables within `scope`. */
char *odbc_discover_mysql_filter(DiscoverScope scope);

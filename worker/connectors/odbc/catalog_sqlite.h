/* What SQLite's schema table and pragmas say of a table or a view. */
#pragma once

#include "worker/connectors/odbc/relation.h"

/* Adds its kind, its identity and its key to a relation that has its name, its columns and its primary key. Fails only
 * if the database does. */
bool catalog_sqlite_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error);

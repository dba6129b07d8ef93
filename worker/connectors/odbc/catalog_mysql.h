/* What the information_schema of MySQL and MariaDB says of a table or a view.
 *
 * Both functions add to a relation that has its name and the columns of SELECT *, and fail only if the database
 * does. */
#pragma once

#include "worker/connectors/odbc/relation.h"

/* Finds all the rest: the relation's kind and identity, its invisible columns, its key and its indexes. */
bool catalog_mysql_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error);

/* Adds the invisible columns, which SELECT * leaves out, and sets the narrow types and `sorted_by_code`. */
bool catalog_mysql_describe_columns(Odbc *odbc, OdbcRelation *relation, GError **error);

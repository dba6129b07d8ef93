/* What ODBC's own catalog functions say of a table or a view. It is all that is known in a database that has no
 * dialect of its own.
 *
 * Both functions add to a relation that has its name and its columns. A driver need not have every catalog function,
 * and one that it lacks merely tells nothing. They fail only if the database does. */
#pragma once

#include "worker/connectors/odbc/relation.h"

/* Sets OdbcRelation.primary_key. This serves every database. */
bool catalog_standard_find_primary_key(Odbc *odbc, OdbcRelation *relation, GError **error);

/* Sets OdbcRelation.is_table and, where there is no primary key, looks for a unique index to be `unique_key`. */
bool catalog_standard_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error);

/* What PostgreSQL's own catalog adds to what its driver says of a table or a view. */
#pragma once

#include "worker/connectors/odbc/relation.h"

/* Does as catalog_standard_describe_table() does, and sets the columns' narrow types. */
bool catalog_postgresql_describe_table(Odbc *odbc, OdbcRelation *relation, GError **error);

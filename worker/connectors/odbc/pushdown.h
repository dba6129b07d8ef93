/* Gives an ODBC database those parts of a live query that it can safely do, so that it sends less.
 *
 * Tidemark applies the whole query again to the rows that arrive. So a database may send rows that the query does not
 * want, but must never hold back one that it does. Databases differ in how they compare most types, which leaves
 * little that can be pushed down. */
#pragma once

#include "worker/connectors/odbc/clause.h"
#include "worker/connectors/odbc/planner.h"

/* Whether the values of the column `name` must be read. That is always so, except for a live query that does not use
 * the column and allows pushdown. */
bool odbc_pushdown_needs_column(const ConnectorContext *source, const char *name);

/* Appends to the condition `wanted` each of the live query's conditions that the database can judge, after an AND. Says
 * in ConnectorContext.pushed what the database is given. Does nothing if the query does not allow pushdown. */
void odbc_pushdown_add_conditions(const OdbcPlanner *planner, Clause *wanted);

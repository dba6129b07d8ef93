/* Which rows a run reads: those from a lookback before the checkpoint on, and those whose watermark cannot be told. */
#pragma once

#include "worker/connectors/odbc/catalog.h"
#include "worker/connectors/odbc/clause.h"
#include "worker/interface/connector.h"

/* Fixes in the plan's accumulator how far each watermark may move. A field that has no value yet gets no bound. */
bool window_fix_bounds(const ConnectorContext *source, Odbc *odbc, const OdbcRelation *relation, Plan *plan,
                       GError **error);

/* The condition for a read that follows `positions`, which are {field: value} or NULL, and keeps within
 * ConnectorContext.range. NULL if that is every row. */
Clause *window_build_filter(const ConnectorContext *source, const Odbc *odbc, const OdbcRelation *relation,
                            const json_t *positions);

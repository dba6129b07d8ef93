/* What the steps of planning an ODBC read have in common. plan.c fills it in, and owns all that it points at. */
#pragma once

#include "worker/connectors/odbc/checkpoint.h"
#include "worker/connectors/odbc/relation.h"
#include "worker/connectors/odbc/settings.h"
#include "worker/interface/connector.h"

typedef struct {
    const ConnectorContext *source;
    OdbcSettings settings;
    OdbcCheckpoint checkpoint;
    Odbc *odbc;
    const OdbcRelation *relation;
    GPtrArray *columns; /* of OdbcColumn: those of the relation's that are read, which is all but the excluded ones */
    Plan *plan;
} OdbcPlanner;

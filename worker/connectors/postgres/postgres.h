/* The `postgres` connector: a table, a view or a query, read by COPY under one snapshot. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector POSTGRES_CONNECTOR;

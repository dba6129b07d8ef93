/* The `odbc` connector: a table or a query in any database that has a driver for unixODBC. */
#pragma once

#include "worker/connector.h"

extern const Connector ODBC_CONNECTOR;

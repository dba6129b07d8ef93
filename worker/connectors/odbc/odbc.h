/* The `odbc` connector: a table or a query in any database that has a driver for unixODBC. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector ODBC_CONNECTOR;

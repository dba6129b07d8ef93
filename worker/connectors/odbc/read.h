/* Reading one batch of an ODBC plan: first what the runner asks about its unread rows, and then the others. */
#pragma once

#include "worker/interface/connector.h"

/* As Connector.read. */
bool odbc_read(ConnectorContext *source, Batch *batch, GError **error);

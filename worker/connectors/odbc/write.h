/* Writing rows to a table that exists, a group to a transaction. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting ODBC_TARGET_SETTINGS[];

/* As Connector's. */
bool odbc_write(ConnectorContext *source, WriteRequest *delivery, GError **error);
bool odbc_remove_all(ConnectorContext *source, const json_t *outlet, GError **error);

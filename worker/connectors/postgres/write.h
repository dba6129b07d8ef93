/* Live writes to a collection's own table. Runs load PostgreSQL by way of load/. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting POSTGRES_TARGET_SETTINGS[];

/* As Connector's. */
bool postgres_write(ConnectorContext *source, WriteRequest *delivery, GError **error);
bool postgres_remove_all(ConnectorContext *source, const json_t *outlet, GError **error);

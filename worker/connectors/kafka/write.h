/* Writing rows to a topic. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting KAFKA_TARGET_SETTINGS[];

/* As Connector's. */
bool kafka_write(ConnectorContext *source, WriteRequest *delivery, GError **error);

/* The list of the connectors that are built in. Those that users install are found by external/catalog.h. */
#pragma once

#include "worker/interface/connector.h"

/* The ConnectorSpec of each, which is all that the checking of a configuration needs. Borrowed. */
const GPtrArray *connector_specs(void);

/* Returns the connector that a connection's `type` names, or NULL if none is built in. */
const Connector *connector_find(const char *name);

/* Adds a connector to the list, as the tests do with their own. It must last as long as the process. */
void connector_register(const Connector *connector);

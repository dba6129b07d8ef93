/* The connectors that are built in. */
#pragma once

#include "worker/interface/connector.h"

/* As ConnectorSpec pointers, which are also Connector pointers. */
const GPtrArray *connector_specs(void);
const Connector *connector_find(const char *name);

/* Adds one. It must outlive the process. */
void connector_register(const Connector *connector);

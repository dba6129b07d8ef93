/* The `airbyte` connector: runs an Airbyte source unchanged, for one stream at a time. */
#pragma once

#include "worker/connector.h"

extern const Connector AIRBYTE_CONNECTOR;

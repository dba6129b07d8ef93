/* The `airbyte` connector: runs an Airbyte source unchanged, for one stream at a time. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector AIRBYTE_CONNECTOR;

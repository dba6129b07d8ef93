/* The `singer` connector: runs a Singer tap unchanged, for one stream at a time. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector SINGER_CONNECTOR;

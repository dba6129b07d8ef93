/* The `rest` connector: pages of JSON over HTTP, with time windows, items and folders as parallel batches. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector REST_CONNECTOR;

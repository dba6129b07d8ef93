/* The `files` connector: CSV and JSON in a folder or a bucket, each file read once for each content that it has. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector FILES_CONNECTOR;

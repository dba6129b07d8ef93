/* The `airbyte` connector, which runs an Airbyte source unchanged, for one stream at a time.
 *
 * The source must be installed as a program. Its command `check` serves as the ping. The plan runs `discover`, to learn
 * the stream's key, schema and sync modes. The plan's only batch then runs `read`, with a catalog of just that stream
 * and with the last run's state. airbyte_messages.h deals with the source's output, and tap.h with the program. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector AIRBYTE_CONNECTOR;

/* The `singer` connector, which runs a Singer tap unchanged, for one stream at a time.
 *
 * The plan runs the tap with --discover, to learn the stream's key and schema and how it can be replicated. The plan's
 * only batch then runs the tap with a catalog in which just that stream is selected, and with the last run's state.
 * singer_catalog.h deals with the catalog, singer_messages.h with the tap's output, and tap.h with the program. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector SINGER_CONNECTOR;

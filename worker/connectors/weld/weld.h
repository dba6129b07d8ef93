/* The `weld` connector: a service that speaks the protocol of Weld's custom connectors.
 *
 * GET /schema describes its tables. POST / with {name, state} answers {insert, state, hasMore}. The state is the
 * checkpoint: opaque, replaced whole, and encrypted, since some connectors keep access tokens in it. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector WELD_CONNECTOR;

/* The `weld` connector, which reads a service that speaks the protocol of Weld's custom connectors.
 *
 * GET /schema describes the service's tables; see schema.h. POST / with {name, state} answers {insert, state, hasMore}:
 * some rows of the table `name`, the state to send next, and whether to ask again at once; see chain.h.
 *
 * The last state is the checkpoint. It is opaque, is replaced whole by each answer, and is stored encrypted, since some
 * connectors keep access tokens in it.
 *
 * Each request needs the state from the one before, so a read is a single batch. A long one is broken up in two ways:
 *
 *   - A batch that nears its task's deadline, or is interrupted by an error that may pass, keeps its rows and leaves a
 *     remainder. That is a new batch of the same run, which goes on from the last state.
 *   - After `cut_after`, the run stops asking and lands what it has. Another run follows at once. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector WELD_CONNECTOR;

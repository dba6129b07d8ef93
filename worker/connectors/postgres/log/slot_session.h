/* A second session at the source, in which a continuous run decodes the log and advances its slot.
 *
 * Either would cost the run's own session its prepared plans; see worker/db/session_apart.h. Making those again takes
 * the source several times as long as all else that a small run asks of it. */
#pragma once

#include "worker/db/session.h"
#include "worker/interface/connector.h"

/* Returns a session with the task's tag. Returns NULL if the task's own session `db` is to serve: because the run is
 * not continuous, or because the source has no session to spare. */
Session *slot_session_open(const ConnectorContext *source, const Db *db);

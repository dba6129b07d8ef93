/* The items of a `for_each`, which would make a checkpoint large, and so are kept in the target. Their positions
 * change in the publishing transaction, and are in step with the checkpoint whenever the receipt is. */
#pragma once

#include "worker/load/core/target_session.h"

/* As ConnectorContext.read_positions and ConnectorContext.read_parents. */
json_t *positions_read(const TargetSession *session, GError **error);
json_t *positions_read_parents(const TargetSession *session, const json_t *columns, GError **error);

/* Stores the order's `positions`. A full read leaves no others, and a range changes none. A position that
 * has `replaces` takes the place of the item whose name has that SHA-256. */
bool positions_write(const TargetSession *session, GError **error);

/* As ConnectorContext.read_names. */
json_t *positions_read_names(const TargetSession *session, GError **error);

/* The hooks with which PostgreSQL's tables are read as a table set. See set_session.h. */
#pragma once

#include "worker/interface/connector.h"

/* The `prepare_log` and `conclude` hooks, which are both for a set that follows the log; see log/log.h. */
bool postgres_set_prepare_log(ConnectorContext *set, const Names *tables, Plan *plan, GError **error);
bool postgres_set_conclude(ConnectorContext *set, Accumulator *accumulator, GError **error);

/* The `open` hook. */
json_t *postgres_set_open(ConnectorContext *set, Plan *plan, GError **error);

/* The `join` hook, which leaves a SetSession in ConnectorContext.state. Fails with ERROR_STALE_PLAN if the snapshot is
 * gone. */
bool postgres_set_join(ConnectorContext *set, const json_t *context, GError **error);

/* The `discover` hook: lists all tables, and says which the role cannot read. */
json_t *postgres_discover(ConnectorContext *source, GError **error);

/* Live writes to a collection's own table. Runs load PostgreSQL by way of load/. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting POSTGRES_TARGET_SETTINGS[];

/* As Connector's. */
bool postgres_write(Source *source, Delivery *delivery, GError **error);
bool postgres_remove_all(Source *source, const json_t *outlet, GError **error);

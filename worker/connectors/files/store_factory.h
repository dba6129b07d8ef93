/* Opens the kind of FileStore that a connection's url calls for. */
#pragma once

#include "common/base/json.h"
#include "worker/connectors/files/file_store.h"

/* Returns a new store, which borrows `connection`, the connection's settings. Fails with a config error if the url is a
 * folder that is missing, or that this worker may not read. A bucket is not contacted until it is used. */
FileStore *store_factory_open(const json_t *connection, GError **error);

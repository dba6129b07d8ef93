/* Writing rows to an API, one to a request or in bulk. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting REST_TARGET_SETTINGS[];

/* As Connector's, and ConnectorSpec's. */
bool rest_write(ConnectorContext *source, WriteRequest *delivery, GError **error);
bool rest_remove_all(ConnectorContext *source, const json_t *outlet, GError **error);
bool rest_check_target(const json_t *outlet, json_t *secrets, GError **error);

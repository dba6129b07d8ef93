/* A connector's description: what `describe` answers, what workers tell coordinators, and what users are shown.
 *
 *   {name, protocol, version, help, capabilities: [...], public_state, connection, collection, target}
 *
 * The last three are lists of {name, type, required, default, secret, importance, identity, choices, help}. */
#pragma once

#include "common/config/config.h"

enum { DESCRIPTION_PROTOCOL = 1 };

/* Fills in `spec`, with the settings that every such connector has beside its own. A mistake is a config error. */
bool description_parse(const json_t *description, ConnectorSpec *spec, GError **error);
void description_clear(ConnectorSpec *spec);

/* A new array of `built_in`, and of a spec for each in the array `descriptions` that is sound and has a new name. */
GPtrArray *description_gather(const GPtrArray *built_in, const json_t *descriptions);

/* Of any connector, with all its settings. */
json_t *description_of(const ConnectorSpec *spec);

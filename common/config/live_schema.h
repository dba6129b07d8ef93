/* A collection's `live`: how `query` and `write` see its source, where that is not as a run does. */
#pragma once

#include "common/config/connector_spec.h"

extern const Setting LIVE_SETTINGS[];

/* Returns {settings, fields: {name: {field, type}}, outlet}, with only what there is. `settings` are the collection's,
 * and `given` the same as the file has them. */
json_t *live_schema_parse(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *secrets,
                          GError **error);

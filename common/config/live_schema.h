/* A collection's `live`: how `query` and `write` see its source, where that is not as a run does. */
#pragma once

#include "common/config/connector_spec.h"

extern const Setting LIVE_SETTINGS[];

/* Checks the setting `live`. `given` is the collection as the file has it, and `settings` is what that was parsed to.
 * Secrets are added to the array `secrets`. Returns an object with those of these members that apply:
 *
 *   fields    {live name: {field, type}}: the only fields that a query sees
 *   settings  the whole of the collection's settings for a live read, if they differ from a run's
 *   outlet    the write settings, if the source can be written; see write_settings.h */
json_t *live_schema_parse(const ConnectorSpec *spec, const json_t *given, const json_t *settings, json_t *secrets,
                          GError **error);

/* An outlet: the settings by which rows are written to a connector, in a run's `into` or in `live.into`. */
#pragma once

#include "common/config/connector_spec.h"

/* Those that every outlet has. */
extern const Setting WRITE_SETTINGS[];

/* Moves what is the outlet's out of `into`, and returns it, checked. Errors name their setting from `into` down. */
json_t *write_settings_take(const ConnectorSpec *spec, json_t *into, json_t *secrets, GError **error);

/* Each fails as connector_require_capability() does. The second also if the outlet lacks the setting of that name,
 * where there is one.
 */
bool connector_require_writing(const ConnectorSpec *spec, const char *setting, GError **error);
bool write_settings_require(const ConnectorSpec *spec, const json_t *outlet, Capability capability, const char *setting,
                            GError **error);

/* Makes a collection whose `target` is no PostgreSQL one that loads its `staging`, with a `sink`, an `outlet`, the
 * latter's `destination` hash, and `removes` if it is asked to. Its routes are resolved by now. */
bool write_settings_attach(const ConnectorSpec *spec, json_t *settings, json_t *outlet, GError **error);

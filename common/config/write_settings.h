/* The settings by which rows are written to a connector: in the `into` of a collection whose target is no PostgreSQL,
 * or in `live.into`. They are the connector's own target settings, and WRITE_SETTINGS. In stored settings they are the
 * member `outlet`. */
#pragma once

#include "common/config/connector_spec.h"

/* The write settings that every connector has. */
extern const Setting WRITE_SETTINGS[];

/* Moves out of `into` all that is not a setting of a route, and returns that, checked. It adds their secrets to the
 * array `secrets`. An error's setting is a path from `into` down. */
json_t *write_settings_take(const ConnectorSpec *spec, json_t *into, json_t *secrets, GError **error);

/* Fails as connector_require_capability() does, unless the connector can write rows, whole or as a stream. */
bool connector_require_writing(const ConnectorSpec *spec, const char *setting, GError **error);

/* Fails unless the connector has CAN_WRITE, CAN_REMOVE or CAN_REMOVE_ALL, as `capability` says. If the connector has a
 * write setting of that capability's name, which says how to do it, that must be set too. */
bool write_settings_require(const ConnectorSpec *spec, const json_t *write_settings, Capability capability,
                            const char *setting, GError **error);

/* Turns a collection whose `target` is no PostgreSQL into one that loads an outbox in its `staging` connection. Its
 * routes must have been resolved. Its settings gain the members that WriteBack is decoded from; see collection.h. */
bool write_settings_attach(const ConnectorSpec *spec, json_t *settings, json_t *write_settings, GError **error);

/* Returns a short, newly allocated hash of the address in the settings of a `connection`. A new password, token or user
 * does not change it. Such hashes are stored, so the formula must not change. */
char *write_settings_hash_address(const ConnectorSpec *spec, const json_t *connection);

/* Checks a collection's `request` when the settings are applied, so that a mistake in it does not wait for a run. */
#pragma once

#include "worker/connectors/rest/settings.h"

/* Checks that the request uses only variables that the collection has, that those in its path are always set, and that
 * its body and headers can be sent. A failure is a config error about the setting at fault.
 *
 * Adds the secrets in the request's path and body to the array `secrets`, which may be NULL. */
bool request_check(const RestSettings *settings, json_t *secrets, GError **error);

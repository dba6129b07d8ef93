/* Checks an `into` that writes to a REST API when the settings are applied, so that a mistake does not wait for a run.
 */
#pragma once

#include "common/base/error.h"

/* The connector's `check_target` hook: checks the paths, the requests and their variables, and that the settings make
 * sense together. A failure is a config error about a setting. Adds the secrets in the requests to the array `secrets`.
 */
bool rest_target_check(const json_t *write_settings, json_t *secrets, GError **error);

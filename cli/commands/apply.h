/* The step of `tidemark apply` that `sync` and `up` take too: storing the configuration file in the coordinator. */
#pragma once

#include "cli/invocation.h"

/* Sends the file that invocation_load_file() has loaded to config.apply, as the options --prune and --dry-run say.
 * `reload` is an array of the names of collections that may lose their checkpoint, and is borrowed.
 *
 * Returns the method's result, {changes}, which the caller owns. Fails if the file is refused. */
json_t *apply_file(Invocation *invocation, json_t *reload, GError **error);

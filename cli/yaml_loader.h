/* Turns the text of the configuration file into JSON, for document_load().
 *
 * YAML's own typing is not used, because it makes `no` false and `007` seven. A scalar stays text, with ${env.NAME}
 * filled in, and the settings tables type it later. There are two exceptions, both for scalars with no quotes. YAML's
 * spellings of null become null. A number or a boolean becomes one if JSON would spell it just so, as it does 12 and
 * true but not 1.50 or True, so that a setting which wants text can get the same text back.
 *
 * Anchors (&name), aliases (*name) and merge keys (<<) work as in YAML 1.1. A key may not be given twice. */
#pragma once

#include "cli/env_filler.h"

/* Returns the one map that `text` holds, as a new JSON object. `file` names the file in messages.
 *
 * Adds the line of each key, and of each map in a list, to the object `lines` under its dotted path. A path counts the
 * entries of a list from 1, as in "collections.orders.into.2.table".
 *
 * Fails with ERROR_CONFIG, and a message that begins with FILE:LINE. */
json_t *yaml_loader_load(const char *file, const GString *text, EnvFiller *filler, json_t *lines, GError **error);

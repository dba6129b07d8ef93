/* Step six of a run: its staged rows and its receipt land in one transaction, or neither does. */
#pragma once

#include "worker/load/load.h"

/* Returns the counts, {written, unchanged, skipped, superseded, deleted, notices}, and `again` if another complete read
 * is to follow. After an error the outcome is unknown, since the reply to COMMIT may be what was lost: only settling
 * can tell. */
json_t *publish(const Load *load, GError **error);

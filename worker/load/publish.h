/* Publishing: a run's staged rows, its dead letters and its receipt land in one transaction, or none does. */
#pragma once

#include "worker/load/load.h"

/* Returns the counts: {tables, notices, again}, where the first is [{table, added, written, unchanged, skipped,
 * superseded, rejected, deleted}], and the last says that another complete read is to follow. After an error the
 * outcome is unknown, since the reply to COMMIT may be what was lost: only settling can tell. */
json_t *publish(Load *load, GError **error);

/* Before that, for a run that writes back: fills its outbox, unless it has, and returns {batches} that are to be sent.
 */
json_t *publish_prepare(Load *load, GError **error);

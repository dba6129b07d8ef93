/* Publishing: a run's staged rows, its dead letters and its receipt land in one transaction, or none does. */
#pragma once

#include "worker/load/core/target_session.h"

/* Returns the counts: {tables, notices, deletes, again}. `tables` is [{table, added, written, unchanged, skipped,
 * superseded, rejected, deleted}], and `again` says that another complete read is to follow.
 *
 * Returns {replan: true}, with no row changed, if the read was not enough to make a right copy. The table's record then
 * tells the next plan how closely to look; see mirror.h.
 *
 * After an error the outcome is unknown, since the reply to COMMIT may be what was lost: only settling can tell. */
json_t *publish(TargetSession *load, GError **error);

/* Before that, for a run that writes back: fills its outbox, unless it has, and returns {batches} that are to be sent.
 */
json_t *publish_prepare(TargetSession *load, GError **error);

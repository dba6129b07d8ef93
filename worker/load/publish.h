/* Publishing lands a run: its staged rows, its dead letters and its receipt, in one transaction, or none of them.
 *
 * For each route in turn, the rows are prepared and then applied; see publish_table.h. The routes are not all prepared
 * first, because a route's expressions may read the table of an earlier one, or what `before` has made.
 *
 * A route may find that it cannot go on within this transaction, and take a Detour. The transaction is then rolled
 * back. After DETOUR_ALTER the new columns are added in a short transaction of their own, and the publish begins again.
 * After DETOUR_READ the run is planned again. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/core/target_session.h"

/* Publishes the session's run, unless the receipt shows that it has landed, in which case this returns the result that
 * it had then.
 *
 * After an error the outcome is unknown, since the reply to COMMIT may be what was lost. Only settling can tell. */
PublishResult *publish_run(TargetSession *session, GError **error);

/* For a run that writes back, before its rows are sent: fills the outbox, unless this run has done so already, and
 * returns the batches that are still to be sent. Its publish comes after those, and only closes the outbox.
 * `address` is for outbox_address_check(). */
PrepareResult *publish_fill_outbox(TargetSession *session, const char *address, GError **error);

/* Compares a run's rows with the entries of the outbox, and enters what has to be sent. outbox.h has the whole flow.
 *
 * Each row first becomes an offer (outbox_offers.h), which is judged against the entry with the same identity, if there
 * is one. The rows that have left the source then become removals (outbox_removals.h). */
#pragma once

#include "worker/load/table/policy.h"

/* Enters those of the converted `rows` that are to be sent, and the removals. It sets `*wants_second_read`, and fails,
 * as outbox_removals_enter() does. */
bool outbox_entries_update(const Rows *rows, const Policy *policy, bool *wants_second_read, GError **error);

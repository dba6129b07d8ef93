/* Compares a run's rows with the entries of the outbox, and enters what has to be sent. outbox.h has the whole flow.
 *
 * Each row first becomes an offer (outbox_offers.h), which is judged against the entry with the same identity, if there
 * is one. The rows that have left the source then become removals (outbox_removals.h). */
#pragma once

#include "worker/load/table/policy.h"

/* Enters those of the converted `rows` that are to be sent, and the removals. It sets `*wants_second_read`, and fails,
 * as outbox_removals_enter() does. */
bool outbox_entries_update(const Rows *rows, const Policy *policy, bool *wants_second_read, GError **error);

/* The others return newly allocated SQL. */

/* The installation and the collection that own the entries, with a comma between. */
char *outbox_entries_collection_sql(const TableLoad *load);

/* A condition for the collection's entries that have the `state`, which the index outbox_open serves. Of those that are
 * `sent`, it finds only the ones that still belong to a run. */
char *outbox_entries_state_sql(const TableLoad *load, const char *state);

/* The highest number of a batch that may still be sent, or 0. */
char *outbox_entries_last_batch_sql(const TableLoad *load);

/* The most rows that a batch has. */
char *outbox_entries_batch_size_sql(const TableLoad *load);

/* The names and the types of the rows' key, as jsonb_to_record() wants them. */
char *outbox_entries_define_key(const Rows *rows);

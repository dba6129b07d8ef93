/* Compares a run's rows with the entries of the outbox, and enters what has to be sent. outbox.h has the whole flow.
 *
 * Each row first becomes an *offer*: the entry that it would be, in a scratch table. An offer is then judged against
 * the entry with the same identity, if there is one. After a complete read, an entry with no offer is a row that has
 * left the source, and may become a removal.
 *
 * With a key, the identity is a hash of the key. With none, it is a hash of the row, together with the number of its
 * copy. Say that the outbox has sent the row x twice, as the copies 1 and 2, and that a run brings x three times:
 *
 *   if the run reads everything       the offers are the copies 1, 2 and 3, so x is sent once more
 *   if it reads only what is new      the offers are the copies 3, 4 and 5, so x is sent three times more */
#pragma once

#include "worker/load/table/policy.h"

/* Enters those of the converted `rows` that are to be sent and, if the policy removes absent rows, the removals. Fails
 * if the removals are more than the shrink guard allows. */
bool outbox_entries_update(const Rows *rows, const Policy *policy, GError **error);

/* Returns SQL for the installation and the collection that own the entries, with a comma between. Newly allocated. */
char *outbox_entries_collection_sql(const TableLoad *load);

/* Returns a condition for the collection's entries that have the `state`, which the index outbox_open serves. Of those
 * that are `sent`, it finds only the ones that still belong to a run. Newly allocated. */
char *outbox_entries_state_sql(const TableLoad *load, const char *state);

/* Whether the other side makes a new row each time that it is asked to create one, as the write setting `create` says.
 * A row is then marked as in doubt before it is sent, so that an entry which is neither known nor in doubt has surely
 * not arrived. */
bool outbox_entries_track_creation(const TableLoad *load);

/* These return newly allocated SQL for the highest number of a batch that waits, and for the most rows of a batch. */
char *outbox_entries_last_batch_sql(const TableLoad *load);
char *outbox_entries_batch_size_sql(const TableLoad *load);

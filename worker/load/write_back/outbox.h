/* The outbox of a collection that writes back: for each row, the last version that was sent or is to be sent.
 *
 * An API or a topic cannot take part in our transaction, so a crash can always come between sending a row and noting
 * that it was sent. A row is therefore entered in tidemark_load.outbox, with its idempotency key, before it is sent.
 * The key is then the same on every retry, in this run or a later one. The entry stays afterwards, with a hash of what
 * was sent, so that the row is not sent again until it changes.
 *
 * A run takes three steps:
 *
 *   prepare   outbox_fill() enters the rows that are new or changed, and outbox_assign_batches() divides them up.
 *   write     worker/task/write.c sends each batch, and notes what became of each entry.
 *   publish   outbox_close() makes dead letters and counts, in the transaction that writes the receipt.
 *
 * An entry has one of four states:
 *
 *   state     meaning                                     when a later run brings the row again
 *   waiting   It is to be sent, and may have arrived      It still waits, with a new key if the row has changed
 *   sent      The other side has acknowledged it          It waits again, with a new key, only if the row has changed
 *   refused   The other side would not take it            It waits again, with a new key
 *   unknown   It was sent under `at_most_once`, and no    It waits again only if the row has changed, or if its dead
 *             answer came                                 letter is replayed
 *
 * For example, run 1 brings the rows a, b and c. The API takes a and refuses b. Then it goes down while c is on its
 * way, and the run fails. The checkpoint has not moved, so run 2 brings all three again, and by then b has been
 * corrected. K1 to K4 are idempotency keys:
 *
 *                          a              b               c
 *   run 1 has prepared     waiting, K1    waiting, K2     waiting, K3
 *   run 1 has failed       sent           refused         waiting, K3
 *   run 2 has prepared     sent           waiting, K4     waiting, K3
 *   run 2 has written      sent           sent            sent
 *
 * Run 2 does not send a. It sends c with the same key as before, so that an API which did get c can ignore it.
 *
 * A removal is an entry with no hash. It goes through the same states, and is deleted once it has been sent.
 *
 * Apart from its state, an entry says whether the other side has its row, and what it calls it. That outlasts the
 * row's versions. Where sending a new row twice would make two (WriteBack.creates), the row is marked as *in doubt*
 * before it is sent. So a row that is neither known nor in doubt has surely not arrived, and needs no removal.
 *
 *                                           is_known   is_in_doubt   remote_id
 *   the row is entered                      no         no
 *   it is on its way, or got no answer      no         yes
 *   it is taken                             yes        no            57
 *   it changes, and waits or is refused     yes        no            57
 *   its removal gets no answer              yes        yes           57
 *   it comes back                           no         no            57, where the other side may still have it */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/core/target_session.h"

/* Takes the staged rows through the pipeline, and enters those that are new or changed, and the removals. Stores the
 * rejected rows as dead letters. It must be called in a transaction that has locked the receipt.
 *
 * Returns a new summary, which the caller stores in the receipt with the run's staging name added as `load`. It has the
 * counts so far, and the rows' `key` and `types`. `last_summary` is the one from the run before, or NULL. `address` is
 * as in outbox_address.h. Fails as a publish does: for bad settings, for too many rejected rows, or by the shrink
 * guard. */
json_t *outbox_fill(const TableLoad *load, const json_t *last_summary, const char *address, GError **error);

/* Gives a batch to each entry that waits, and returns the numbers of all batches that have such entries. It may be
 * called again when a run is resumed. The caller frees the result. */
PrepareResult *outbox_assign_batches(const TableLoad *load, GError **error);

/* Fails with ERROR_DATA, and names a row, if the rows that this run has had refused or rejected are more than
 * `max_rejected` allows. `summary` is from outbox_fill(). Changes nothing. */
bool outbox_check_refusals(const TableLoad *load, const json_t *summary, GError **error);

/* Ends a run whose batches have all been sent. Makes dead letters of the entries that are refused or unknown, and
 * returns the run's counts, which the caller frees. Fails as outbox_check_refusals() does, or with ERROR_TRANSIENT if
 * an entry still waits. The caller must then roll back. Sets `*wants_second_read` as PublishResult has it. */
TableCounts *outbox_close(const TableLoad *load, const json_t *summary, bool *wants_second_read, GError **error);

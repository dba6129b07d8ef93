/* Makes the requests by which a Weld connector's rows are read, and notices if they would never end.
 *
 * A chain is the series of requests up to the first answer that does not say `hasMore`. Each request sends the state
 * that the answer before it gave. One chain may stretch over several batches and runs.
 *
 * A faulty connector can say `hasMore` for ever, in three ways:
 *
 * 1. Its state does not change. With rows, that is an error at once, since it would give the same rows again. With no
 *    rows, it may be waiting for an export of its own, so it is asked six more times, with growing pauses.
 * 2. Its state changes, but it gives no rows. That is an error after 10,000 answers in a row.
 * 3. Its states go round in a cycle. Remembering every state would make the checkpoint grow, so Brent's method is used,
 *    which remembers only one: the landmark. The state of the 1st, 2nd, 4th, 8th, ... answer becomes the landmark, and
 *    each new state is compared with it. Once a landmark lies on the cycle and is kept for at least one round, it comes
 *    again. With a cycle B, C, D:
 *
 *        answer               1  2  3  4  5  6  7
 *        its state            A  B  C  D  B  C  D  <- equals the landmark
 *        landmark after it    A  B  B  D  D  D
 *
 *    (Answer 5 repeats answer 2, but the landmark has moved on by then, so the cycle shows two answers later.) */
#pragma once

#include "worker/http/api.h"

/* The state with which a complete read begins. */
#define WELD_FIRST_STATE "{}"

/* What is remembered of a chain's answers, to notice that it would never end. All zero when a chain begins. */
typedef struct {
    int64_t answer_count; /* answers that said `hasMore` and gave a new state */
    int64_t empty_count;  /* how many of the latest of those had no rows */
    char *landmark;       /* a keyed hash of one earlier state, so that no token in it is revealed; or NULL */
} WeldHistory;

/* Callers may read the members, but change them only through the functions below. */
typedef struct {
    const ConnectorContext *source;
    Api *api;
    JsonRecords *records; /* takes the rows, and counts them */

    char *state;    /* the JSON text to send in the next request */
    bool has_more;  /* the last answer said `hasMore` */
    int idle_count; /* how many of the latest answers said `hasMore` and left the state as it was */
    WeldHistory history;
} WeldChain;

/* Returns a chain that goes on from `state`, and emits its rows to `batch`. `history` is an earlier result of
 * weld_chain_history_to_json(), or NULL. Borrows `source` and `batch`. */
WeldChain *weld_chain_new(const ConnectorContext *source, Batch *batch, const char *state, const json_t *history);
void weld_chain_free(WeldChain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WeldChain, weld_chain_free)

/* Makes one request, emits its rows, and moves the chain on to the state in the answer. Sleeps if the connector seems
 * to be waiting for something.
 *
 * Fails if the request does, or with ERROR_PERMANENT if the answer is invalid or the chain would never end. The state
 * is then left as it was, but some of the answer's rows may already have been emitted. */
bool weld_chain_advance(WeldChain *chain, GError **error);

/* Returns the chain's history as a new object, for a checkpoint or a remainder. It is empty once the chain
 * has ended. */
json_t *weld_chain_history_to_json(const WeldChain *chain);

/* Reads all batches of a plan one after another, in this process, with no run around them.
 *
 * A batch may leave a remainder, which continues it, and may add further batches. A batch with its remainders is a
 * chain. The chains are read depth first, which is the order in which a run would merge them. For example, if the plan
 * has A and B, A leaves the remainder A2, and A2 adds C, then the order is A, A2, C, B. */
#pragma once

#include "worker/interface/batch.h"

typedef struct {
    /* The caller fills these in. */
    ConnectorContext *source;
    const Plan *plan;
    bool (*take_row)(void *context, const Row *row, GError **error); /* may end the whole read with ERROR_STOPPED */
    bool (*end_batch)(void *context, const Accumulator *accumulator, GError **error); /* may be NULL */
    void *context;

    /* Its two functions may look at these. Chains are numbered from 1, as they are begun. */
    int64_t chain;        /* the one that is being read */
    int64_t parent_chain; /* the one that added it, or 0 if it is the plan's */
    int64_t chain_count;

    bool is_stopped;
} SerialRead;

/* Reads each batch and all that it leads to. It waits out rate limits, and tries a batch again after a transient error
 * if the batch has given no row yet. */
bool serial_read_plan(SerialRead *read, GError **error);

/* Reading a plan's batches one after another, in this process, with no run around them. */
#pragma once

#include "worker/interface/connector.h"

typedef struct SerialRead SerialRead;

/* The caller fills in the first four, and may have more behind it. */
struct SerialRead {
    ConnectorContext *source;
    const Plan *plan;
    bool (*take)(SerialRead *walk, const Row *row, GError **error);
    bool (*end_batch)(SerialRead *walk, const Batch *batch, GError **error); /* may be NULL */

    int64_t series; /* numbers the batch in hand, which its remainders share */
    int64_t parent; /* the series that added it, or 0 */
    int64_t count;  /* of series so far */
};

/* Reads each batch and all that it leads to, in the plan's order, waiting out rate limits. */
bool serial_read_plan(SerialRead *walk, GError **error);

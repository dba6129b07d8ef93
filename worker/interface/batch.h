/* Drives one attempt at one batch: calls the connector's `seed`, `read` and `fold` hooks, and passes on each row.
 *
 * A run, a preview, a live query and the conformance suite all read through this, and differ only in their RowSink. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/interface/connector.h"

/* Where a batch's rows go. */
typedef struct {
    /* It may fail with ERROR_STOPPED, to end the read early without making it a failure. */
    bool (*take_row)(void *context, const Row *row, GError **error);

    /* For the rows that a batch lists as unread. With NULL, the batch is asked nothing about those. */
    bool (*take_unread_row)(void *context, const Row *row, GError **error);

    /* For the states that a batch lists. With NULL, they are dropped. */
    bool (*take_state)(void *context, const RowState *state, GError **error);

    bool takes_misfits; /* it heeds Row.misfits */
    void *context;
} RowSink;

/* Reads the batch with that spec, and fills in `result`, which must have an accumulator. The result counts the rows
 * that the sink was given, also after a failure. */
bool batch_read(ConnectorContext *source, const Plan *plan, const json_t *spec, const RowSink *sink, ReadResult *result,
                GError **error);

/* Returns an empty result for batch_read(). */
ReadResult *batch_new_result(void);

/* Runs a SELECT through COPY TO STDOUT, and passes its rows to the runner without decoding them.
 *
 * The runner needs each row's watermarks, to move the checkpoint. So the SELECT has them as extra columns in front, as
 * text. They are taken off here, and the rest of the row goes to staging byte for byte. */
#pragma once

#include "worker/interface/connector.h"

typedef struct {
    const char *select;     /* SQL */
    bool is_binary;         /* use COPY's binary format, and not its text format */
    size_t watermark_count; /* how many of the first columns are watermarks */
    bool lists_unread;      /* the rows go to Batch.unread, and not to Batch.emit */
} CopyOut;

/* Emits all rows of `copy` to `batch`, and sets `*row_count` to their number. Fails if the database or the runner
 * does. */
bool copy_out_emit_rows(Db *db, const CopyOut *copy, Batch *batch, int64_t *row_count, GError **error);
